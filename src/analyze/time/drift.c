/* The `drift` finding: steps keep getting slower, and their input does not explain it. */
#include "analyze/time/context.h"

#include <math.h>

enum { PARTS = 5, SMALLEST_RISE_NS = 500000 };
/* Noise only ever adds time, so the faster steps of a part are the ones that tell. */
static const double telling_quantile = 0.3;
/* A neighbour on the same core can slow a run by more than half, so a rise alone must be larger than that. */
static const double least_rise = 2.0;
static const double least_rise_with_more_operators = 1.3;
static const double least_rise_per_part = 1.04;

typedef struct trend {
    double parts[PARTS];
} trend;

typedef double (*step_figure)(const ss_time_context *context, size_t index);

/* A wait for workers grows when the rest of the step gets faster, and has a finding of its own. */
static double time_of(const ss_time_context *context, size_t index)
{
    const ss_step *step = &context->steps[index];
    return fmax(ss_script_time(step) - (context->waits_for_input ? ss_data_wait(step) : 0), 0);
}

static double input_of(const ss_time_context *context, size_t index)
{
    return (double)SS_MAX(context->steps[index].input_bytes, 0);
}

static double operators_of(const ss_time_context *context, size_t index)
{
    return index < context->stack_times.steps.count ? (double)context->stack_times.steps.items[index].operators : 0;
}

static trend trend_of(const ss_time_context *context, step_figure figure)
{
    trend found;
    for (size_t part = 0; part < PARTS; part++) {
        size_t count = 0;
        for (size_t i = context->count * part / PARTS; i < context->count * (part + 1) / PARTS; i++)
            context->scratch[count++] = figure(context, i);
        found.parts[part] = ss_quantile(context->scratch, count, telling_quantile);
    }
    return found;
}

/* The last part over the first; 1 when that is not known. */
static double rise_of(const trend *figure)
{
    return figure->parts[0] > 0 && figure->parts[PARTS - 1] > 0 ? figure->parts[PARTS - 1] / figure->parts[0] : 1;
}

static size_t count_rises(const trend *figure)
{
    size_t rises = 0;
    for (size_t part = 1; part < PARTS; part++)
        rises += figure->parts[part] > least_rise_per_part * figure->parts[part - 1];
    return rises;
}

/* Noise may hide one rise. A single jump, as when layers are unfrozen, is no drift. */
static bool rises_but_once(const trend *figure)
{
    double largest = 0;
    for (size_t part = 1; part < PARTS; part++) {
        if (figure->parts[part] < 0.9 * figure->parts[part - 1])
            return false;
        largest = fmax(largest, figure->parts[part] - figure->parts[part - 1]);
    }
    return count_rises(figure) == PARTS - 2 && largest < 0.6 * (figure->parts[PARTS - 1] - figure->parts[0]);
}

static ss_phase find_growing_phase(const ss_time_context *context)
{
    double growth[SS_PHASE_COUNT] = {0};
    ss_phase most = 0;
    for (int phase = 0; phase < SS_PHASE_COUNT; phase++) {
        for (size_t i = 0; i < context->count / 3; i++)
            growth[phase] +=
                (double)context->steps[context->count - 1 - i].phases[phase] - (double)context->steps[i].phases[phase];
        most = growth[phase] > growth[most] ? (ss_phase)phase : most;
    }
    return most;
}

static void report(const ss_time_context *context, const trend *time, const trend *operators, bool knows_input)
{
    ss_findings *findings = context->findings;
    ss_phase phase = find_growing_phase(context);
    ss_finding *finding = ss_add_time_finding(
        context, "drift", "steps slow down from %s to %s over the run%s", ss_format_time(time->parts[0]).text,
        ss_format_time(time->parts[PARTS - 1]).text, knows_input ? ", and the input's size does not explain it" : "");
    ss_stack line =
        context->stack_times.cut_short ? 0 : ss_costliest_line(&context->stack_times, SS_MEASURE_GROWTH).stack;
    const char *place = ss_findings_place(findings, context->process, line);
    ss_finding_locate(findings, finding, context->process, line);
    ss_finding_explain(findings, finding, "most of the growth is in %s%s%s", ss_phase_name(phase),
                       place ? ", caused by " : "", place ? place : "");
    if (rise_of(operators) > least_rise_per_part)
        ss_finding_explain(findings, finding, "operators per step rise from %s to %s",
                           ss_format_count(llround(operators->parts[0])).text,
                           ss_format_count(llround(operators->parts[PARTS - 1])).text);
    if (!knows_input)
        ss_finding_explain(findings, finding, "the size of the input was not seen; if it grows, this may be expected");
    finding->fix = phase == SS_PHASE_BACKWARD
                       ? "detach() what is carried from one step to the next, so that backward stops there"
                       : "look for a list or tensor that grows with every step and is processed whole";
    double mean = 0;
    for (size_t part = 0; part < PARTS; part++)
        mean += time->parts[part] / PARTS;
    finding->gain = llround(fmax(mean - time->parts[0], 0));
}

void ss_judge_drift(const ss_time_context *context)
{
    if (context->count < SS_FEWEST_STEPS_FOR_TRENDS)
        return;
    trend time = trend_of(context, time_of);
    trend input = trend_of(context, input_of);
    trend operators = trend_of(context, operators_of);
    double input_rise = fmax(rise_of(&input), 1);
    double unexplained = rise_of(&time) / (input_rise * input_rise); /* attention costs the square of the length */
    bool more_operators = count_rises(&operators) == PARTS - 1 && rise_of(&operators) > 1.2 * input_rise;
    /* What is left of a step without its wait is short, and so has more noise. */
    bool rises = count_rises(&time) == PARTS - 1 || (!context->waits_for_input && rises_but_once(&time));
    bool drifts = more_operators ? unexplained >= least_rise_with_more_operators : unexplained >= least_rise && rises;
    if (drifts && time.parts[PARTS - 1] - time.parts[0] >= SMALLEST_RISE_NS)
        report(context, &time, &operators, input.parts[0] > 0);
}
