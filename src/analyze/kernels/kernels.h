/* kernels.h - computes the figures of a trace's device work, one process at a time. */
#ifndef SS_ANALYZE_KERNELS_KERNELS_H
#define SS_ANALYZE_KERNELS_KERNELS_H

#include "analyze/kernels/parts.h"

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

#endif
