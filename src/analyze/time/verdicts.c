#include "analyze/time/verdicts.h"

#include "analyze/summary.h"
#include "analyze/time/context.h"

static void judge(const ss_time_context *context)
{
    ss_judge_stalls(context);
    ss_judge_evaluation(context);
    size_t before = context->findings->list.count;
    ss_judge_small_operators(context);
    ss_judge_drift(context);
    if (context->findings->list.count == before)
        ss_judge_time_between_passes(context);
    ss_judge_threads(context);
    ss_judge_recompiles(context);
    ss_judge_input(context);
}

static ss_status inquire(ss_summary *summary, const ss_timing *timing, ss_error *err)
{
    int rank = timing->process->rank;
    const ss_stalls *stalls = ss_results_stalls(&summary->results, rank);
    ss_time_context context = {.trace = summary->trace,
                               .timings = &summary->timings,
                               .timing = timing,
                               .process = timing->process,
                               .steps = ss_steady_steps(timing),
                               .count = timing->steady.count,
                               .scratch = calloc(timing->steady.count, sizeof(double)),
                               .findings = &summary->findings,
                               .waits_for_input = stalls->waits_for_input,
                               .stalled = stalls->stalled,
                               .stall_time = stalls->lost,
                               .pattern = stalls->pattern,
                               .workers = ss_results_workers(&summary->results, rank),
                               .stack_times = *ss_results_stack_times(&summary->results, rank)};
    if (!context.scratch)
        return ss_fail_nomem(err);
    judge(&context);
    if (timing == ss_summary_timing(summary))
        summary->compiled_share = ss_stack_times_compiled_share(&context.stack_times);
    free(context.scratch);
    return SS_OK;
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
