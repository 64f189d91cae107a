/* The `recompile` finding: torch.compile keeps compiling the same function. */
#include "analyze/time/context.h"

/* It normally recompiles once, to make a size dynamic, and once more for evaluation. */
enum { FEWEST_RECOMPILES = 3 };
static const double least_share = 0.05;

static bool is_recompile(const ss_note *note)
{
    return strcmp(note->topic, "recompile") == 0;
}

static size_t function_length(const ss_note *note)
{
    return strcspn(note->text, "\n");
}

/* The latest recompilation of the function that had most. A note's text is the function, then why. */
static const ss_note *find_most_recompiled(const ss_process *process, size_t *count, ss_time *time)
{
    ss_names functions = {0};
    SS_VEC(struct {
        size_t count;
        ss_time time;
    })
    tallies = {0};
    const ss_note *most = NULL;
    SS_VEC_EACH (const ss_note, note, &process->notes) {
        ss_name function = is_recompile(note) ? ss_names_intern(&functions, note->text, function_length(note)) : 0;
        if (!function || !ss_vec_extend(&tallies, (size_t)function + 1))
            continue;
        tallies.items[function].time += note->value;
        if (++tallies.items[function].count >= *count) {
            *count = tallies.items[function].count;
            *time = tallies.items[function].time;
            most = note;
        }
    }
    ss_names_release(&functions);
    ss_vec_release(&tallies);
    return most;
}

void ss_judge_recompiles(const ss_time_context *context)
{
    size_t count = 0;
    ss_time time = 0;
    const ss_note *latest = find_most_recompiled(context->process, &count, &time);
    const ss_timing *timing = context->timing;
    double run = (double)timing->warm_up.total + (double)timing->steady.total + (double)timing->evaluation.total;
    if (!latest || count < FEWEST_RECOMPILES || (double)time < least_share * run)
        return;
    ss_findings *findings = context->findings;
    int length = (int)function_length(latest);
    ss_finding *finding =
        ss_add_time_finding(context, "recompile", "torch.compile recompiled %.*s %zu times, which took %s", length,
                            latest->text, count, ss_format_time((double)time).text);
    ss_finding_locate(findings, finding, context->process, latest->stack);
    if (latest->text[length] && latest->text[length + 1])
        ss_finding_explain(findings, finding, "the last time because %s", latest->text + length + 1);
    finding->fix = "pass changing numbers as tensors, pad to fixed shapes or use dynamic=True; TORCH_LOGS=recompiles "
                   "lists every reason";
    finding->gain = time / (ss_time)timing->steps->count;
}
