/* The `input` finding: steps wait for their data. */
#include "analyze/time/context.h"
#include "base/fetch_names.h"
#include "capture/statements.h"

#include <math.h>

static const double busy_share = 0.7;

static bool lacks_workers(const ss_process *process)
{
    return ss_process_property(process, SS_UNRECORDED_WORKERS_FILE) != NULL;
}

static void explain_workers(const ss_time_context *context, ss_finding *finding, const ss_worker_activity *workers)
{
    ss_findings *findings = context->findings;
    const char *plural = workers->at_once == 1 ? "" : "s";
    if (lacks_workers(context->process))
        plural = workers->at_once == 1 ? " or more" : "s or more";
    if (isnan(workers->busy))
        ss_finding_explain(findings, finding, "%zu worker%s", workers->at_once, plural);
    else
        ss_finding_explain(findings, finding, "%zu worker%s, busy %s of the time", workers->at_once, plural,
                           ss_format_percent(workers->busy).text);
    bool work_matters = workers->process && workers->busy >= busy_share / 2;
    const char *place = work_matters ? ss_findings_place(findings, workers->process, workers->stack) : NULL;
    if (place)
        ss_finding_explain(findings, finding, "%s of their work is at %s", ss_format_percent(workers->line_share).text,
                           place);
    bool restarted = workers->started >= 2 * workers->at_once;
    if (restarted)
        ss_finding_explain(findings, finding, "%zu %swere started in all", workers->started,
                           context->timing->process->flaws.count ? "or more " : "");
    restarted |= ss_process_property(context->process, SS_DROPPED_WORKERS_FILE) != NULL;
    if (workers->busy >= busy_share)
        finding->fix = "raise num_workers if cores are free, or make each sample cheaper: cache it or prepare it once";
    else if (restarted)
        finding->fix = "keep the workers between epochs with persistent_workers=True";
    else
        finding->fix = "raise prefetch_factor, and send smaller batches between processes";
}

static bool waits_on_queue(const ss_process *process, ss_stack stack)
{
    for (const ss_frame *frame = ss_stack_frame(process, stack); frame; frame = ss_stack_frame(process, frame->parent))
        if (ss_is_queue_get(ss_text(process, frame->file), ss_text(process, frame->function)))
            return true;
    return false;
}

static void explain_own_loading(const ss_time_context *context, ss_finding *finding)
{
    ss_findings *findings = context->findings;
    ss_cost line = ss_costliest_line(&context->stack_times, SS_MEASURE_FETCHING);
    const char *place =
        lacks_workers(context->process) ? NULL : ss_findings_place(findings, context->process, line.stack);
    bool sees_workers = ss_process_is_capture(context->process) && !lacks_workers(context->process);
    if (place && waits_on_queue(context->process, line.stack)) {
        ss_finding_explain(findings, finding, "the queue at %s is empty: its producer is slower than a step", place);
        finding->fix = "make the producer's work cheaper, or run several; for work in Python, in processes";
        return;
    }
    if (place) {
        double share = line.of[SS_MEASURE_FETCHING] / ss_stack_times_total(&context->stack_times, SS_MEASURE_FETCHING);
        ss_finding_explain(findings, finding, "%s%s of the wait is at %s", sees_workers ? "no worker processes; " : "",
                           ss_format_percent(share).text, place);
    } else {
        ss_finding_explain(findings, finding,
                           sees_workers ? "no worker processes" : "the record does not show workers");
    }
    finding->fix = sees_workers ? "load in the background with DataLoader(num_workers=N), or prepare the samples once"
                                : "raise the DataLoader's num_workers, or prepare the samples once";
}

void ss_judge_input(const ss_time_context *context)
{
    if (!context->waits_for_input)
        return;
    const ss_series *steady = &context->timing->steady;
    ss_time wait = steady->phases[SS_PHASE_DATA];
    ss_stack caller = ss_costliest_line(&context->stack_times, SS_MEASURE_AWAITING).stack;
    const char *place = ss_findings_place(context->findings, context->process, caller);
    ss_finding *finding = ss_add_time_finding(context, "input", "%s of each step waits for data%s%s",
                                              ss_format_percent((double)wait / (double)SS_MAX(steady->mean, 1)).text,
                                              place ? " at " : "", place ? place : "");
    ss_finding_locate(context->findings, finding, context->process, caller);
    finding->gain = wait;
    if (context->workers->started)
        explain_workers(context, finding, context->workers);
    else
        explain_own_loading(context, finding);
}
