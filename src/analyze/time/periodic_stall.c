/* The `periodic-stall` finding: some steps take far longer than their neighbours, again and again, for one reason. */
#include "analyze/time/context.h"
#include "capture/statements.h"
#include "model/stack.h"

#include <math.h>

enum { LONG_STALL_NS = 20000000 };
static const double least_share = 0.1;

/* What looks like a fetch but comes after the passes is more likely a report. */
static bool waits_for_batch(const ss_time_context *context)
{
    ss_stack caller = ss_costliest_line(&context->stack_times, SS_MEASURE_AWAITING).stack;
    return !ss_process_property(context->process, SS_PROPERTY_NO_LOADER) ||
           ss_stack_times_is_above_pass(&context->stack_times, caller);
}

static bool saves_checkpoint(const ss_process *process, ss_stack stack)
{
    for (const ss_frame *frame = ss_stack_frame(process, stack); frame;
         frame = ss_stack_frame(process, frame->parent)) {
        const char *file = ss_text(process, frame->file);
        const char *function = ss_text(process, frame->function);
        bool saves = strstr(function, "save") != NULL;
        if (saves && (strstr(file, "torch/serialization.py") || strstr(file, "safetensors/") ||
                      strstr(file, "distributed/checkpoint/") || strstr(function, "checkpoint")))
            return true;
    }
    return false;
}

/* The call that takes the time, such as a compressor's, need not be inside torch.save, but follows it. */
static bool stalls_save_checkpoints(const ss_time_context *context)
{
    uint64_t all = 0;
    uint64_t saving = 0;
    SS_VEC_EACH (const ss_cost, cost, &context->stack_times.costs) {
        all |= cost->stalls;
        if (cost->of[SS_MEASURE_STALLED] > 0 && saves_checkpoint(context->process, cost->stack))
            saving |= cost->stalls;
    }
    return saving && __builtin_popcountll(saving) * 2 >= __builtin_popcountll(all);
}

typedef struct stall_cause {
    const char *what, *fix;
} stall_cause;

static stall_cause name_cause(const ss_time_context *context, const ss_stall_pattern *pattern, bool has_line)
{
    if (pattern->collector * 2 >= pattern->total)
        return (stall_cause){"garbage collection",
                             "call gc.freeze() after set-up, keep fewer Python objects alive, or collect less often"};
    if (pattern->data * 2 >= pattern->total && waits_for_batch(context))
        return (stall_cause){"a wait for data", "fetch ahead in the background, and keep DataLoader workers between "
                                                "epochs with persistent_workers=True"};
    if (stalls_save_checkpoints(context))
        return (stall_cause){"saving a checkpoint",
                             "save less often, or copy the state and write it in the background"};
    return (stall_cause){has_line ? "Python code" : "code that the record does not show",
                         "run it less often, or move it to a background thread or process"};
}

typedef struct stall_owner {
    ss_cost line;      /* the one that stalled steps spend most extra time on */
    double share;      /* of the stalls' time that it has */
    double rare_share; /* and that all lines have which only stalled steps run */
} stall_owner;

/* How much of all the time at the line is the stalls'. */
static double rarity_of(const ss_cost *line)
{
    return line->of[SS_MEASURE_STALLED] / fmax(line->of[SS_MEASURE_FORWARD] + line->of[SS_MEASURE_BACKWARD], 1);
}

static stall_owner find_owner(const ss_time_context *context)
{
    double surveyed = 0;
    for (size_t i = 0; i < context->stack_times.steps.count; i++)
        surveyed += context->stalled[i] ? context->stall_time[i] : 0;
    stall_owner owner = {0};
    ss_line_costs lines;
    context->findings->out_of_memory |= !ss_costs_by_line(&context->stack_times, SS_MEASURE_STALLED, &lines);
    SS_VEC_EACH (const ss_cost, line, &lines) {
        if (surveyed <= 0 || line->of[SS_MEASURE_STALLED] <= 0 || __builtin_popcountll(line->stalls) < 2)
            continue;
        double share = fmin(line->of[SS_MEASURE_STALLED] / surveyed, 1);
        if (share > owner.share)
            owner = (stall_owner){*line, share, owner.rare_share};
        owner.rare_share += rarity_of(line) >= 0.99 ? share : 0;
    }
    ss_vec_release(&lines);
    return owner;
}

/* A busy host, a page fault or a slow disk also stalls steps, but not to a rhythm and not at one line. */
static bool is_the_scripts_doing(const ss_stall_pattern *pattern, const stall_owner *owner)
{
    if (pattern->collector * 2 >= pattern->total)
        return true;
    bool between_passes = pattern->between_passes * 2 >= pattern->total;
    /* Chance strikes the busiest line most often, so the line must be one that other steps spend little on. */
    bool is_busy_line = owner->share > 0 && rarity_of(&owner->line) < 0.5;
    if (pattern->inner >= 2 || (pattern->period && between_passes && !is_busy_line))
        return true;
    bool has_line = owner->share >= 0.5 && (between_passes ? !is_busy_line : rarity_of(&owner->line) >= 0.9);
    return pattern->typical >= LONG_STALL_NS && (has_line || owner->rare_share >= 0.5);
}

static void explain_line(const ss_time_context *context, ss_finding *finding, ss_stack stack, double share)
{
    const ss_process *process = context->process;
    ss_finding_locate(context->findings, finding, process, stack);
    const ss_frame *user = ss_stack_user_frame(process, stack);
    const ss_frame *callee = NULL;
    for (const ss_frame *frame = ss_stack_frame(process, stack); frame && frame != user;
         frame = ss_stack_frame(process, frame->parent))
        callee = ss_frame_is_python(frame) ? frame : callee;
    const char *file = callee ? ss_text(process, callee->file) : "";
    const char *slash = strrchr(file, '/');
    ss_finding_explain(context->findings, finding, "%s of it is at that line%s", ss_format_percent(share).text,
                       callee ? ss_findings_text(context->findings, ", which calls %s in %s",
                                                 ss_text(process, callee->function), slash ? slash + 1 : file)
                              : "");
}

void ss_judge_stalls(const ss_time_context *context)
{
    ss_stall_pattern pattern = context->pattern;
    double time = 0;
    for (size_t i = 0; i < context->count; i++)
        time += (double)ss_step_own_time(&context->steps[i]);
    /* It must matter even without its worst case. */
    if (pattern.count < 2 || pattern.total < least_share * time ||
        pattern.total - pattern.largest < least_share / 2 * (time - pattern.largest))
        return;
    stall_owner owner = find_owner(context);
    if (!is_the_scripts_doing(&pattern, &owner))
        return;
    ss_findings *findings = context->findings;
    bool has_line = owner.share >= 0.25 || owner.rare_share >= 0.5;
    const char *place = has_line ? ss_findings_place(findings, context->process, owner.line.stack) : NULL;
    stall_cause cause = name_cause(context, &pattern, place);
    size_t period = pattern.period ? pattern.period : (pattern.last - pattern.first) / (pattern.count - 1);
    ss_finding *finding = ss_add_time_finding(
        context, "periodic-stall", "%sone step in %zu stalls for %s: %s%s%s", pattern.period ? "" : "about ", period,
        ss_format_time(pattern.typical).text, cause.what, place ? " at " : "", place ? place : "");
    ss_finding_explain(findings, finding, "%s stalls take %s of the time", ss_format_count((int64_t)pattern.count).text,
                       ss_format_percent(pattern.total / time).text);
    if (place)
        explain_line(context, finding, owner.line.stack, owner.share);
    finding->fix = cause.fix;
    finding->gain = llround(pattern.total / (double)context->count);
}
