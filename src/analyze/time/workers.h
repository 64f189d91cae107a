/* workers.h - what a rank's DataLoader workers did during its steady steps, by their stack samples. */
#ifndef SS_ANALYZE_TIME_WORKERS_H
#define SS_ANALYZE_TIME_WORKERS_H

#include "analyze/time/timing.h"

typedef struct ss_worker_activity {
    size_t started;            /* that were alive in those steps */
    size_t at_once;            /* the most */
    double busy;               /* the share of their time spent making batches; NaN with no samples */
    const ss_process *process; /* with `stack`, the line that took most of that; NULL when unknown */
    ss_stack stack;
    double line_share;
} ss_worker_activity;

ss_status ss_measure_workers(const ss_trace *trace, const ss_timing *timing, ss_worker_activity *out, ss_error *err);

#endif
