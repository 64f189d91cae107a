/* context.h - what the rules about one rank's step time work from. Each rule has a file of its own. */
#ifndef SS_ANALYZE_TIME_CONTEXT_H
#define SS_ANALYZE_TIME_CONTEXT_H

#include "analyze/finding.h"
#include "analyze/time/places.h"
#include "analyze/time/quantile.h"
#include "analyze/time/stalls.h"
#include "analyze/time/workers.h"
#include "base/units.h"

typedef struct ss_time_context {
    const ss_trace *trace;
    const ss_timings *timings; /* of all ranks */
    const ss_timing *timing;
    const ss_process *process;
    const ss_step *steps; /* the steady ones */
    size_t count;
    double *scratch; /* room for `count` values */
    ss_findings *findings;

    bool waits_for_input;
    const bool *stalled;
    const double *stall_time;
    ss_stall_pattern pattern;
    const ss_worker_activity *workers;
    ss_stack_times stack_times;
} ss_time_context;

void ss_judge_input(const ss_time_context *context);
void ss_judge_stalls(const ss_time_context *context);
void ss_judge_evaluation(const ss_time_context *context);
void ss_judge_small_operators(const ss_time_context *context);
void ss_judge_drift(const ss_time_context *context);
void ss_judge_threads(const ss_time_context *context);
void ss_judge_recompiles(const ss_time_context *context);
/* Only when no other rule has explained that time. */
void ss_judge_time_between_passes(const ss_time_context *context);

/* A finding about this rank's speed. */
#define ss_add_time_finding(context, kind, ...) \
    ss_findings_add((context)->findings, kind, SS_URGENCY_SLOW, (context)->process->rank, __VA_ARGS__)

static inline bool ss_uses_device(const ss_process *process)
{
    bool found = process->has & SS_HAS_KERNELS;
    SS_VEC_EACH (const ss_device_peak, peak, &process->peaks)
        found |= peak->device != 0;
    return found;
}

static inline double ss_mean_of_steps(const ss_time_context *context, double (*figure)(const ss_step *))
{
    double total = 0;
    for (size_t i = 0; i < context->count; i++)
        total += figure(&context->steps[i]);
    return total / (double)context->count;
}

#endif
