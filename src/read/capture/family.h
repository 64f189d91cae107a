/* family.h - the recorded processes of a trace, while their roles are worked out and one run is chosen among them. */
#ifndef SS_READ_CAPTURE_FAMILY_H
#define SS_READ_CAPTURE_FAMILY_H

#include "capture/run_file.h"
#include "read/capture/state.h"

typedef enum ss_left_out { SS_KEPT, SS_EARLIER_ATTEMPT, SS_OTHER_RUN, SS_DUPLICATE } ss_left_out;

/* A capture's process, or a rank of one that comes from a digest. */
typedef struct ss_member {
    ss_process *process;
    const ss_capture *capture; /* NULL for a digest's */
    size_t place;              /* among the trace's processes */
    struct ss_member *parent;
    const struct ss_member *rank; /* itself, or the nearest above it; NULL when there is none */
    ss_name run;
    ss_liveness liveness;
    ss_left_out left_out;
    bool is_rank, has_rank_below;
} ss_member;

typedef struct ss_family {
    SS_VEC(ss_member) members; /* by their start, so that a parent comes first */
    /* `stepscope run` names each run. Without it, a process and its descendants are one run, and so is a digest. */
    ss_names runs;
    ss_run_files run_files; /* these have the first names: that of file N is N + 1 */
    ss_arena arena;
    bool out_of_memory; /* sticky */
} ss_family;

static inline const ss_run_file *ss_run_file_of(const ss_family *family, ss_name run)
{
    return run && run <= family->run_files.count ? &family->run_files.items[run - 1] : NULL;
}

/* The steps, in the order in which settle.c takes them. */

/* Finds the processes that are ranks, from what they did. */
void ss_find_ranks(ss_family *family);
void ss_leave_out_earlier_attempts(ss_family *family);
/* Keeps the job that `wanted` is part of, or the latest when that is 0. Returns one of its runs.
 * With `counts_empty_runs`, that may be one that recorded nothing. */
ss_name ss_leave_out_other_jobs(ss_family *family, ss_name wanted, bool counts_empty_runs);
/* Gives each kept process its role and rank. */
void ss_assign_roles(ss_family *family);
void ss_judge_endings(const ss_family *family);

/* The rank and world size from the process group, or else from the launcher. 0 when neither gives them. */
int ss_stated_rank(const ss_process *process);
int ss_stated_world_size(const ss_process *process);
ss_liveness ss_capture_liveness(const ss_process *process);

/* "" when absent. */
static inline const char *ss_property_text(const ss_process *process, const char *key)
{
    const char *value = ss_process_property(process, key);
    return value ? value : "";
}

static inline bool ss_properties_agree(const ss_process *a, const ss_process *b, const char *key)
{
    return strcmp(ss_property_text(a, key), ss_property_text(b, key)) == 0;
}

#endif
