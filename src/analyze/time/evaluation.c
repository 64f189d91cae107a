/* The `evaluation` finding: again and again, training stops for longer than it ran, to evaluate. */
#include "analyze/time/context.h"

#include <math.h>

typedef struct interruptions {
    size_t count, first, last; /* the steps that they fall in */
    size_t batches;
    double total;
} interruptions;

/* Leaves the time of each in the scratch. */
static interruptions find_interruptions(const ss_time_context *context)
{
    interruptions found = {0};
    size_t step = 0;
    SS_VEC_EACH (const ss_step, batch, &context->process->evaluations) {
        while (step < context->count && context->steps[step].end < batch->end)
            step++;
        if (step == context->count)
            break;
        if (batch->begin < context->steps->begin)
            continue;
        if (!found.count || found.last != step) {
            found.first = found.count ? found.first : step;
            found.last = step;
            context->scratch[found.count++] = 0;
        }
        context->scratch[found.count - 1] += ss_script_time(batch);
        found.total += ss_script_time(batch);
        found.batches++;
    }
    return found;
}

void ss_judge_evaluation(const ss_time_context *context)
{
    if (!context->timing->trains || context->count < SS_FEWEST_STEPS_FOR_TRENDS)
        return;
    interruptions found = find_interruptions(context);
    if (found.count < 2)
        return;
    double training = 0;
    for (size_t i = 0; i < context->count; i++)
        training += (double)ss_step_own_time(&context->steps[i]);
    double period = (double)(found.last - found.first) / (double)(found.count - 1);
    double typical = ss_quantile(context->scratch, found.count, 0.5);
    if (typical < period * training / (double)context->count || found.total < training / 2)
        return;
    ss_findings *findings = context->findings;
    const char *place = ss_findings_place(findings, context->process, context->stack_times.evaluation);
    ss_finding *finding =
        ss_add_time_finding(context, "evaluation", "after one step in %.0f, training stops for %s: evaluation%s%s",
                            period, ss_format_time(typical).text, place ? " at " : "", place ? place : "");
    ss_finding_locate(findings, finding, context->process, context->stack_times.evaluation);
    ss_finding_explain(findings, finding, "%s batches that train nothing take %s of the time; they are in no step",
                       ss_format_count((int64_t)found.batches).text,
                       ss_format_percent(found.total / (found.total + training)).text);
    finding->fix = "evaluate less often or on fewer samples, or from checkpoints in another process";
    finding->gain = llround(found.total / (double)context->count);
}
