/* trace.h - a recording opened for analysis: its processes, in rank order. read/open.h makes one from a path. */
#ifndef SS_MODEL_TRACE_H
#define SS_MODEL_TRACE_H

#include "model/process.h"

enum { SS_ALL_RANKS = -1 };

typedef struct ss_trace {
    ss_arena arena;
    const char *path;
    const char *format; /* "capture", "kineto", ... */
    SS_VEC(ss_process *) processes;
    /* What the user should know although nothing was lost, such as repairs made while reading. */
    SS_VEC(const char *) remarks;
    SS_VEC(const char *) redacted_remarks; /* the same, as message.h lets them be shared */
    bool has_chosen_rank;                  /* the user asked for one, so the others are not missing */
    bool is_live; /* `stepscope run` is still waiting for the job, which may be between two processes */
} ss_trace;

ss_trace *ss_trace_create(const char *path);
/* Frees the trace and everything borrowed from it. Accepts NULL. */
void ss_trace_destroy(ss_trace *trace);

/* An empty process that belongs to nobody yet, so that readers can fill several in parallel. */
ss_process *ss_process_create(void);
/* The trace takes the process, even on failure. */
ss_status ss_trace_adopt(ss_trace *trace, ss_process *process, ss_error *err);
ss_status ss_trace_add_remark(ss_trace *trace, ss_error *err, const char *format, ...) SS_PRINTF(3);
/* Takes over a remark of a trace that was read from one file. `file` goes before it, unless it is NULL. */
ss_status ss_trace_copy_remark(ss_trace *trace, const ss_trace *part, size_t index, const char *file, ss_error *err);
/* By rank; within one, the rank's own processes by start time and then its workers. Agents come last. */
void ss_trace_sort(ss_trace *trace);

/* Drops every process that does not belong to `rank`. Fails, naming the ranks present, when none does. */
ss_status ss_trace_keep_rank(ss_trace *trace, int rank, ss_error *err);
bool ss_trace_is_complete(const ss_trace *trace);
/* The SS_HAS_ bits of all processes together. */
unsigned ss_trace_has(const ss_trace *trace);

#endif
