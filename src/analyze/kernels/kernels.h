/* kernels.h - computes the figures of a trace's device work, one process at a time. */
#ifndef SS_ANALYZE_KERNELS_KERNELS_H
#define SS_ANALYZE_KERNELS_KERNELS_H

#include "analyze/kernels/activity.h"

typedef SS_VEC(struct ss_collective_kernel) ss_collective_kernels;

/* Set the first three and zero the rest. `kernels` starts zeroed, and is to be released whatever happens. */
typedef struct ss_kernels_analysis {
    const ss_trace *trace;
    ss_kernels_options options;
    ss_kernels *kernels;

    ss_names sequence_index;
    ss_collective_kernels collectives;
} ss_kernels_analysis;

/* For each process in the trace's order. One with kernels takes an extra pass. */
void ss_kernels_subscribe(ss_event_scan *scan, ss_kernels_analysis *analysis);
/* Always call it last, with the status so far. A trace without device work is no failure: `work_count` is 0. */
ss_status ss_kernels_finish(ss_kernels_analysis *analysis, ss_status status, ss_error *err);

/* A gap under this between two pieces of queued work is the device's own overhead. */
enum { SS_KERNEL_GAP_NS = 30000 };

/* For the files of this folder. Each adds one process's share to the result, and returns false when memory runs out. */

bool ss_add_breakdown(const ss_device_activity *activity, ss_rank_kernels *rank);
bool ss_add_idle_causes(ss_device_activity *activity, ss_rank_kernels *rank);
bool ss_add_streams(const ss_device_activity *activity, ss_rank_kernels *rank);
bool ss_add_work_tables(ss_device_activity *activity, const char *only, ss_kernels *kernels, ss_rank_kernels *rank);
bool ss_find_critical_path(const ss_device_activity *activity, ss_critical_path *path);
/* `index` numbers the sequences met so far. */
bool ss_add_sequences(const ss_device_activity *activity, ss_names *index, ss_kernels *kernels);

/* These read the process itself, as they are for traces that have no kernels. */
void ss_counters_subscribe(ss_event_scan *scan, ss_window window, ss_kernels *kernels);
void ss_unclassified_subscribe(ss_event_scan *scan, ss_window window, ss_kernels *kernels);

/* Collective kernels are gathered from every rank, and then matched. */
bool ss_gather_collectives(const ss_device_activity *activity, size_t rank_index, ss_collective_kernels *gathered);
void ss_match_collectives(ss_collective_kernels *gathered, ss_kernels *kernels);

#endif
