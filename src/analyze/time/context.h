/* context.h - what the rules about one rank's step time work from. Each rule has a file of its own. */
#ifndef SS_ANALYZE_TIME_CONTEXT_H
#define SS_ANALYZE_TIME_CONTEXT_H

#include "analyze/finding.h"
#include "analyze/time/places.h"
#include "analyze/time/quantile.h"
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
    bool *stalled;      /* for each step */
    double *stall_time; /* likewise: what it lost */
    ss_stack_times stack_times;
} ss_time_context;

typedef enum ss_input_wait { SS_WAITS_LITTLE, SS_WAITS_IN_BURSTS, SS_WAITS_IN_MOST_STEPS } ss_input_wait;

/* These three read only the step log, and run before the time by stack. */
ss_input_wait ss_find_input_wait(const ss_time_context *context);
void ss_mark_stalls(ss_time_context *context);
bool ss_stalls_have_rhythm(const ss_time_context *context);

ss_status ss_judge_input(const ss_time_context *context, ss_error *err);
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

/* For an iterator. A batch that the loop makes itself is judged with the other code between passes. */
static inline double ss_data_wait(const ss_step *step)
{
    return (double)step->phases[SS_PHASE_DATA] - (double)step->inline_data;
}

static inline double ss_mean_of_steps(const ss_time_context *context, double (*figure)(const ss_step *))
{
    double total = 0;
    for (size_t i = 0; i < context->count; i++)
        total += figure(&context->steps[i]);
    return total / (double)context->count;
}

/* The time that the script itself answers for: without waits for a core, for other ranks or for the compiler. */
static inline double ss_script_time(const ss_step *step)
{
    double left = (double)ss_step_own_time(step) - (double)step->compile - (double)step->phases[SS_PHASE_COMMUNICATION];
    return left > 0 ? left : 0;
}

#endif
