#include "judge/device_loss.h"

#define THRESHOLDS(X)                                                                                      \
    X(LEAST_SHARE, 0.1, SHARE, "Of a step. The last bucket of gradients is exposed in every healthy job.") \
    X(WAITING_SHARE, 0.5, SHARE, "If more of the communication waits for a later rank, the fix is on that rank.")
SS_DECLARE_THRESHOLDS(THRESHOLDS)

/* Communication beside an idle device costs nothing while the host sets the pace, so it must be on the path too. */
static double lost(const ss_rank_kernels *rank)
{
    double exposed = ss_per_device_step(rank, ss_breakdown_time(&rank->breakdown, SS_WORK_COMM, SS_WORK_COMPUTE));
    return fmin(exposed, (double)rank->path.parts[SS_PATH_COMM]);
}

static void report(ss_rule_context *context, const ss_rank_kernels *rank, const char *share)
{
    ss_time all = ss_breakdown_time(&rank->breakdown, SS_WORK_COMM, 0);
    ss_time exposed = ss_breakdown_time(&rank->breakdown, SS_WORK_COMM, SS_WORK_COMPUTE);
    ss_finding *finding = ss_find(context, "communication with no compute beside it holds up %s", share);
    ss_explain(context, "%s of communication%s, %s of it overlapped",
               ss_format_time(ss_per_device_step(rank, all)).text, rank->steps.count ? " a step" : "",
               ss_format_percent((double)(all - exposed) / (double)all).text);
    double waiting = fmin(1, (double)rank->arrivals.waited / (double)all);
    if (rank->arrivals.matched)
        ss_explain(context, "%s of it is waiting for a later rank", ss_format_percent(waiting).text);
    else
        ss_explain(context, "that includes any waiting for later ranks");
    finding->fix = waiting > WAITING_SHARE
                       ? "speed up the late rank: stepscope kernels --show arrivals"
                       : "overlap it with compute (bucket sizes, prefetch), or send less (no_sync, compression)";
}

static bool applies(const ss_results *results)
{
    return ss_results_has(results, SS_FACT_STEADY_KERNELS) ||
           (ss_job_uses_device(results) && ss_results_has(results, SS_FACT_RANKS));
}

static void check(ss_rule_context *context)
{
    ss_check_device_loss(context, (ss_device_loss){LEAST_SHARE, lost, report});
}

const ss_rule ss_exposed_communication_rule = {
    .kind = "exposed-communication",
    .when = "Communication has no compute beside it, and is on the critical path. The gain is the smaller of those two "
            "times.",
    .urgency = SS_URGENCY_SLOW,
    .view = "Kernels",
    .scope = SS_WHOLE_RECORD,
    .applies = applies,
    .needs = SS_FACT_STEADY_KERNELS,
    .thresholds = SS_THRESHOLD_TABLE(THRESHOLDS),
    .yields_to = {&ss_straggler_rule},
    .check = check,
};
