/* The `threads` finding: PyTorch was told to use more threads than there are cores, and steps pay for it. */
#include "analyze/time/context.h"

static const double least_delay = 0.1;

/* NULL when the process never said. */
static const ss_note *latest_note(const ss_process *process, const char *topic)
{
    const ss_note *latest = NULL;
    SS_VEC_EACH (const ss_note, note, &process->notes)
        latest = strcmp(note->topic, topic) == 0 && note->value > 0 && note->value <= INT32_MAX ? note : latest;
    return latest;
}

void ss_judge_threads(const ss_time_context *context)
{
    const ss_note *threads = latest_note(context->process, "threads");
    const ss_note *cores = latest_note(context->process, "cores");
    const ss_series *steady = &context->timing->steady;
    double delay = (double)steady->delay / (double)SS_MAX(steady->mean, 1);
    if (!threads || !cores || threads->value < 2 || delay < least_delay)
        return;
    int64_t wanted = 0;
    int64_t ranks = 0;
    SS_VEC_EACH (const ss_timing, other, context->timings) {
        const ss_note *its_threads = latest_note(other->process, "threads");
        const ss_note *its_cores = latest_note(other->process, "cores");
        if (its_threads && its_cores && strcmp(other->process->host, context->process->host) == 0 &&
            strcmp(its_cores->text, cores->text) == 0) {
            wanted += its_threads->value;
            ranks++;
        }
    }
    if (!ranks || wanted <= cores->value)
        return;
    ss_findings *findings = context->findings;
    ss_finding *finding =
        ss_add_time_finding(context, "threads", "PyTorch runs %s threads%s on %s core%s", ss_format_count(wanted).text,
                            ranks > 1 ? ss_findings_text(findings, " in %s ranks", ss_format_count(ranks).text) : "",
                            ss_format_count(cores->value).text, cores->value == 1 ? "" : "s");
    ss_finding_explain(findings, finding, "for %s of a step the training thread waits for a core",
                       ss_format_percent(delay).text);
    ss_finding_locate(findings, finding, context->process, threads->stack);
    int fitting = (int)SS_MAX(cores->value / ranks, 1);
    finding->fix =
        ss_findings_text(findings, "call torch.set_num_threads(%d), or set OMP_NUM_THREADS=%d", fitting, fitting);
    finding->gain = steady->delay;
}
