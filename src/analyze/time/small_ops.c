/* The `small-ops` finding: a step's time goes to issuing operators, not to the work inside them. */
#include "analyze/time/context.h"
#include "model/stack.h"

#include <math.h>

enum { FEWEST_PER_STEP = 500, MANY_PER_STEP = 5000, LINES_SHOWN = 3 };
static const double least_share = 0.45;
static const double least_share_of_many = 0.33;
/* A host that only queues work for a device is always in small operators, unless it has to wait. */
static const double least_share_beside_unseen_device = 0.8;
static const double busy_device = 0.5;

/* The few steps that have operators may differ from the run's usual one, which is what the finding speaks of. */
static bool is_sampled(const ss_stack_times *stack_times)
{
    return 2 * stack_times->steps_covered < stack_times->steps.count;
}

static double usual_step_time(const ss_time_context *context)
{
    for (size_t i = 0; i < context->count; i++)
        context->scratch[i] = (double)ss_step_own_time(&context->steps[i]);
    return fmax(ss_quantile(context->scratch, context->count, 0.5), 1);
}

static double median_share(const ss_time_context *context)
{
    double least_time = is_sampled(&context->stack_times) ? usual_step_time(context) : 1;
    size_t count = 0;
    for (size_t i = 0; i < context->stack_times.steps.count; i++) {
        const ss_surveyed_step *step = &context->stack_times.steps.items[i];
        double time = fmax((double)ss_step_own_time(&context->steps[i]), least_time);
        bool counts = step->small_count >= FEWEST_PER_STEP && (double)step->device_time < busy_device * time;
        if (step->operators)
            context->scratch[count++] = counts ? fmin((double)step->small_time / time, 1) : 0;
    }
    return ss_quantile(context->scratch, count, 0.5);
}

static bool is_in_optimizer(const ss_process *process, ss_stack stack)
{
    for (const ss_frame *frame = ss_stack_frame(process, stack); frame; frame = ss_stack_frame(process, frame->parent))
        if (strstr(ss_text(process, frame->file), "torch/optim/"))
            return true;
    return false;
}

static void explain_lines(const ss_time_context *context, ss_finding *finding, const ss_line_costs *lines, double total)
{
    const ss_process *process = context->process;
    for (size_t i = 0; i < SS_MIN(lines->count, (size_t)LINES_SHOWN); i++) {
        const ss_cost *line = &lines->items[i];
        if (line->of[SS_MEASURE_SMALL] < total / 10 && i)
            break;
        const char *module = ss_text(process, ss_stack_module(process, line->stack));
        ss_finding_explain(
            context->findings, finding, "%s per step%s come from %s%s%s",
            ss_format_count(llround(line->of[SS_MEASURE_SMALL_COUNT] / (double)context->stack_times.steps_covered))
                .text,
            line->of[SS_MEASURE_BACKWARD] > 0 ? ", with their backward," : "",
            ss_findings_place(context->findings, process, line->stack), *module ? ", as in " : "", module);
    }
}

void ss_judge_small_operators(const ss_time_context *context)
{
    const ss_stack_times *stack_times = &context->stack_times;
    double share = median_share(context);
    if (share <= 0)
        return;
    double steps = (double)stack_times->steps_covered;
    double time = ss_stack_times_total(stack_times, SS_MEASURE_SMALL);
    double count = ss_stack_times_total(stack_times, SS_MEASURE_SMALL_COUNT);
    double least = count >= MANY_PER_STEP * steps ? least_share_of_many : least_share;
    bool unseen_device = ss_uses_device(context->process) && !(context->process->has & SS_HAS_KERNELS);
    if (share < (unseen_device ? least_share_beside_unseen_device : least))
        return;
    double gain = is_sampled(stack_times) ? fmin(time / steps, share * usual_step_time(context)) : time / steps;
    ss_finding *finding = ss_add_time_finding(
        context, "small-ops", "%s of each step goes to %s operators of about %s each", ss_format_percent(share).text,
        ss_format_count(llround(count / steps)).text, ss_format_time(gain * steps / count).text);
    finding->gain = llround(gain);
    finding->fix = "replace Python loops with operations on whole tensors, use a larger batch, or try torch.compile";
    ss_line_costs lines;
    context->findings->out_of_memory |= !ss_costs_by_line(stack_times, SS_MEASURE_SMALL, &lines);
    if (lines.count && lines.items->of[SS_MEASURE_SMALL] > 0) {
        ss_finding_locate(context->findings, finding, context->process, lines.items->stack);
        explain_lines(context, finding, &lines, time);
        if (is_in_optimizer(context->process, lines.items->stack))
            finding->fix = "give the optimizer fused=True or foreach=True, use a larger batch, or try torch.compile";
    }
    ss_vec_release(&lines);
}
