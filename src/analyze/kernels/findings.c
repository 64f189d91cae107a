#include "analyze/kernels/findings.h"

#include "analyze/kernels/kernels.h"
#include "base/units.h"

#include <math.h>

enum { FEWEST_LAUNCHES = 20 }; /* fewer say nothing about their rate */

typedef struct verdict {
    ss_findings *findings;
    const ss_kernels *kernels;
    const ss_rank_kernels *rank;
    double lost; /* per step, or in all when there are no steps */
    const char *share;
} verdict;

static double per_step(const ss_rank_kernels *rank, ss_time time)
{
    return (double)time / (double)SS_MAX(rank->steps.count, 1);
}

static void locate(const verdict *v, ss_finding *finding, const ss_op_key *key)
{
    if (!key->file)
        return;
    finding->file = ss_findings_text(v->findings, "%s", ss_names_text(&v->kernels->names, key->file));
    finding->line = key->line;
}

static double lost_to_launches(const ss_rank_kernels *rank)
{
    return rank->launches.call.count < FEWEST_LAUNCHES ? 0 : per_step(rank, rank->idle[SS_IDLE_LAUNCH]);
}

static ss_finding *report_launches(const verdict *v)
{
    const ss_rank_kernels *rank = v->rank;
    ss_finding *finding = ss_findings_add(v->findings, "launch-bound", SS_URGENCY_SLOW, rank->rank,
                                          "the device idles for %s, as the host launches kernels too slowly", v->share);
    double launches = (double)rank->launches.call.count;
    ss_finding_explain(v->findings, finding, "%s launches%s, each with %s of work and %s of waiting for the host",
                       ss_format_count((int64_t)per_step(rank, rank->launches.call.count)).text,
                       rank->steps.count ? " a step" : "",
                       ss_format_time((double)ss_breakdown_time(&rank->breakdown, SS_WORK_ANY, 0) / launches).text,
                       ss_format_time((double)rank->idle[SS_IDLE_LAUNCH] / launches).text);
    ss_finding_explain(v->findings, finding,
                       "the profiler that made this trace slows the host too, most of all with stacks");
    finding->fix = "launch fewer, larger kernels: CUDA graphs, torch.compile, a fused optimizer or a larger batch";
    const ss_kernel_row *busiest = NULL;
    SS_VEC_EACH (const ss_kernel_row, row, &v->kernels->tables[SS_KERNELS_BY_LINE].rows)
        if (row->key.op.file && (!busiest || row->time.count > busiest->time.count))
            busiest = row;
    if (busiest)
        locate(v, finding, &busiest->key.op);
    return finding;
}

/* Communication beside an idle device costs nothing while the host sets the pace, so it must be on the path too. */
static double lost_to_communication(const ss_rank_kernels *rank)
{
    double exposed = per_step(rank, ss_breakdown_time(&rank->breakdown, SS_WORK_COMM, SS_WORK_COMPUTE));
    return SS_MIN(exposed, (double)rank->path.parts[SS_PATH_COMM]);
}

static ss_finding *report_communication(const verdict *v)
{
    const ss_rank_kernels *rank = v->rank;
    ss_time all = ss_breakdown_time(&rank->breakdown, SS_WORK_COMM, 0);
    ss_time exposed = ss_breakdown_time(&rank->breakdown, SS_WORK_COMM, SS_WORK_COMPUTE);
    ss_finding *finding = ss_findings_add(v->findings, "exposed-communication", SS_URGENCY_SLOW, rank->rank,
                                          "communication with no compute beside it holds up %s", v->share);
    ss_finding_explain(v->findings, finding, "%s of communication%s, %s of it overlapped",
                       ss_format_time(per_step(rank, all)).text, rank->steps.count ? " a step" : "",
                       ss_format_percent((double)(all - exposed) / (double)all).text);
    double waiting = SS_MIN(1, (double)rank->arrivals.waited / (double)all);
    if (rank->arrivals.matched)
        ss_finding_explain(v->findings, finding, "%s of it is waiting for a later rank",
                           ss_format_percent(waiting).text);
    else
        ss_finding_explain(v->findings, finding, "that includes any waiting for later ranks");
    finding->fix = waiting > 0.5
                       ? "speed up the late rank: stepscope kernels --show arrivals"
                       : "overlap it with compute (bucket sizes, prefetch), or send less (no_sync, compression)";
    return finding;
}

static double lost_to_waits(const ss_rank_kernels *rank)
{
    return per_step(rank, rank->idle[SS_IDLE_SYNC]);
}

static ss_finding *report_waits(const verdict *v)
{
    const ss_names *names = &v->kernels->names;
    const ss_kernel_row *worst = v->rank->waits.rows.items;
    SS_VEC_EACH (const ss_kernel_row, row, &v->rank->waits.rows)
        if (row->idle_caused > worst->idle_caused)
            worst = row;
    double calls = per_step(v->rank, worst->time.count);
    ss_finding *finding =
        ss_findings_add(v->findings, "host-sync", SS_URGENCY_SLOW, v->rank->rank,
                        "the device idles for %s, after the host has stopped to wait for it", v->share);
    ss_finding_explain(v->findings, finding, "%s of that follows %s%s%s, called %.*f time%s%s",
                       ss_format_percent((double)worst->idle_caused / (double)v->rank->idle[SS_IDLE_SYNC]).text,
                       ss_names_text(names, worst->key.name), worst->key.op.name ? " in " : "",
                       ss_names_text(names, worst->key.op.name), calls == floor(calls) ? 0 : 1, calls,
                       calls == 1 ? "" : "s", v->rank->steps.count ? " a step" : "");
    finding->fix =
        "read results (.item(), .cpu(), print) less often, and copy from pinned memory with non_blocking=True";
    locate(v, finding, &worst->key.op);
    return finding;
}

static const struct fault {
    double (*lost)(const ss_rank_kernels *rank);
    ss_finding *(*report)(const verdict *v);
    double least_share;
} faults[] = {
    {lost_to_launches, report_launches, 0.2},
    {lost_to_communication, report_communication, 0.1},
    {lost_to_waits, report_waits, 0.05},
};

/* The host's steps can be far shorter than the device's, when it runs ahead; and far longer, when it does more. */
static double step_length(const ss_summary *summary, const ss_rank_kernels *rank)
{
    double length = per_step(rank, ss_breakdown_span(&rank->breakdown));
    SS_VEC_EACH (const ss_timing, timing, &summary->timings)
        if (timing->process->rank == rank->rank && timing->steady.count && rank->steps.count)
            length = SS_MAX(length, (double)timing->steady.mean);
    return SS_MAX(length, 1);
}

static void judge(ss_summary *summary, const ss_kernels *kernels, const struct fault *fault)
{
    verdict worst = {&summary->findings, kernels};
    size_t affected = 0;
    SS_VEC_EACH (const ss_rank_kernels, rank, &kernels->ranks) {
        double lost = fault->lost(rank);
        if (lost < fault->least_share * step_length(summary, rank))
            continue;
        affected++;
        worst.rank = lost > worst.lost ? rank : worst.rank;
        worst.lost = SS_MAX(lost, worst.lost);
    }
    if (!worst.rank)
        return;
    worst.share = ss_findings_text(worst.findings, "%s of %s",
                                   ss_format_percent(worst.lost / step_length(summary, worst.rank)).text,
                                   worst.rank->steps.count ? "each step" : "the trace");
    ss_finding *finding = fault->report(&worst);
    finding->gain = worst.rank->steps.count ? (ss_time)worst.lost : SS_UNKNOWN;
    if (kernels->ranks.count > 1)
        ss_finding_explain(worst.findings, finding, "seen on %zu of %zu ranks", affected, kernels->ranks.count);
}

ss_status ss_find_device_faults(ss_summary *summary, ss_error *err)
{
    (void)err;
    const ss_kernels *kernels = ss_results_steady_kernels(&summary->results);
    for (size_t i = 0; kernels && i < SS_COUNT(faults); i++)
        judge(summary, kernels, &faults[i]);
    return SS_OK;
}
