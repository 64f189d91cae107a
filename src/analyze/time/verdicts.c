#include "analyze/time/verdicts.h"

#include "analyze/summary.h"
#include "analyze/time/context.h"
#include "capture/statements.h"

/* The summary is printed as every run ends, so it reads about a second's worth of events and no more. */
enum { EVENT_LIMIT = 10000000 };

/* With no DataLoader, a fetch is only known by its looks, and a generator or a queue that takes long in every Nth step
 * may as well be writing a report. */
static void tell_input_from_stalls(ss_time_context *context)
{
    ss_input_wait wait = ss_find_input_wait(context);
    if (wait == SS_WAITS_IN_BURSTS && ss_process_property(context->process, SS_PROPERTY_NO_LOADER)) {
        ss_mark_stalls(context);
        if (ss_stalls_have_rhythm(context))
            return;
    }
    context->waits_for_input = wait != SS_WAITS_LITTLE;
    ss_mark_stalls(context);
}

static ss_status judge(ss_time_context *context, uint64_t event_limit, ss_error *err)
{
    tell_input_from_stalls(context);
    SS_TRY(ss_stack_times_of_steps(context->timing, context->stalled, event_limit, &context->stack_times, err));
    ss_judge_stalls(context);
    ss_judge_evaluation(context);
    size_t before = context->findings->list.count;
    ss_judge_small_operators(context);
    ss_judge_drift(context);
    if (context->findings->list.count == before)
        ss_judge_time_between_passes(context);
    ss_judge_threads(context);
    ss_judge_recompiles(context);
    return ss_judge_input(context, err);
}

static ss_status inquire(ss_summary *summary, const ss_timing *timing, ss_error *err)
{
    size_t count = timing->steady.count;
    ss_time_context context = {.trace = summary->trace,
                               .timings = &summary->timings,
                               .timing = timing,
                               .process = timing->process,
                               .steps = ss_steady_steps(timing),
                               .count = count,
                               .scratch = calloc(count, sizeof(double)),
                               .findings = &summary->findings,
                               .stalled = calloc(count, sizeof(bool)),
                               .stall_time = calloc(count, sizeof(double))};
    ss_status status = context.scratch && context.stalled && context.stall_time
                           ? judge(&context, EVENT_LIMIT / summary->timings.count, err)
                           : ss_fail_nomem(err);
    if (timing == ss_summary_timing(summary)) {
        summary->compiled_share = ss_stack_times_compiled_share(&context.stack_times);
        summary->ops_steps = context.stack_times.cut_short ? context.stack_times.steps.count : 0;
    }
    ss_stack_times_release(&context.stack_times);
    free(context.scratch);
    free(context.stalled);
    free(context.stall_time);
    return status;
}

ss_status ss_find_slow_steps(ss_summary *summary, ss_error *err)
{
    SS_VEC_EACH (const ss_timing, timing, &summary->timings)
        if (timing->steady.count)
            SS_TRY(inquire(summary, timing, err));
    const ss_timing *timing = ss_summary_timing(summary);
    if (!timing)
        return ss_fail(err, SS_ERR_NO_DATA, "no steps were found, so no step time; %s",
                       ss_no_steps_advice(summary->trace));
    if (timing->steady.count < SS_FEWEST_STEPS_FOR_TRENDS)
        return ss_fail(err, SS_ERR_NO_DATA, "%zu steady step%s too few to tell stalls or drift", timing->steady.count,
                       timing->steady.count == 1 ? " is" : "s are");
    return SS_OK;
}
