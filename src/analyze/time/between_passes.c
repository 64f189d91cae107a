/* Every step spends long in code that is no pass, update or fetch. Before the forward pass that is where a batch is
 * made, so the finding is `input`; anywhere else it is `python-code`. */
#include "analyze/time/context.h"

#include <math.h>

enum { SHORTEST_NS = 1000000 };
static const double least_share = 0.4;

static double time_between(const ss_step *step)
{
    return (double)step->phases[SS_PHASE_OTHER] + (double)step->inline_data;
}

/* Of the first `count` steps. */
static double median_share(const ss_time_context *context, size_t count)
{
    for (size_t i = 0; i < count; i++)
        context->scratch[i] = time_between(&context->steps[i]) / (double)SS_MAX(context->steps[i].duration, 1);
    return ss_quantile(context->scratch, count, 0.5);
}

static double per_step(const ss_time_context *context, double time)
{
    return time / (double)SS_MAX(context->stack_times.steps_covered, 1U);
}

/* An operator may be waiting for a device, as loss.item() does, and then nothing is lost. */
static bool is_in_operators(const ss_cost *line)
{
    return line->of[SS_MEASURE_PYTHON] < line->of[SS_MEASURE_LOOSE] / 2;
}

static ss_finding *report(const ss_time_context *context, const char *kind, const char *what, double time,
                          ss_stack stack, double time_at_line)
{
    ss_findings *findings = context->findings;
    ss_finding *finding = ss_add_time_finding(
        context, kind, "%s of each step %s", ss_format_percent(time / (double)context->timing->steady.mean).text, what);
    ss_finding_locate(findings, finding, context->process, stack);
    ss_finding_explain(findings, finding, "%s of that is at %s", ss_format_percent(fmin(time_at_line / time, 1)).text,
                       ss_findings_place(findings, context->process, stack));
    finding->gain = llround(time);
    return finding;
}

static bool judge_preparation(const ss_time_context *context, double between)
{
    double time = fmin(per_step(context, ss_stack_times_total(&context->stack_times, SS_MEASURE_PREPARING)), between);
    ss_cost line = ss_costliest_line(&context->stack_times, SS_MEASURE_PREPARING);
    if (time < between / 2 || (is_in_operators(&line) && ss_uses_device(context->process)))
        return false;
    report(context, "input", "passes before the forward pass, where the batch is made", time, line.stack,
           per_step(context, line.of[SS_MEASURE_PREPARING]))
        ->fix = "move that code into a Dataset and load with DataLoader(num_workers=N), or run it once";
    return true;
}

static void judge_the_rest(const ss_time_context *context, double between)
{
    ss_cost line = ss_costliest_line(&context->stack_times, SS_MEASURE_LOOSE);
    double time = per_step(context, line.of[SS_MEASURE_LOOSE]);
    /* With no optimizer, those operators are the update; with no module, they may be the forward pass. */
    bool updates_by_hand = context->timing->trains && !context->steps->updates;
    bool may_train = ss_uses_device(context->process) || updates_by_hand || !context->stack_times.forward;
    if (time < between / 4 || (is_in_operators(&line) && may_train))
        return;
    report(context, "python-code", "is spent outside the model, the optimizer and the loader", between, line.stack,
           time)
        ->fix = "run it less often, or move it to a background thread or process";
}

void ss_judge_time_between_passes(const ss_time_context *context)
{
    double between = ss_mean_of_steps(context, time_between);
    bool has_passes = context->stack_times.forward || context->stack_times.backward;
    if (between < SHORTEST_NS || !has_passes || median_share(context, context->count) < least_share)
        return;
    /* Making a batch takes as long at the start. What does not is work on something that grows. */
    bool from_the_start = median_share(context, (context->count + 3) / 4) >= 0.75 * least_share;
    if (from_the_start && !judge_preparation(context, between))
        judge_the_rest(context, between);
}
