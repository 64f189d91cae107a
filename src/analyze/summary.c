#include "analyze/summary.h"

#include "analyze/kernels/findings.h"
#include "analyze/leaks/findings.h"
#include "analyze/memory/findings.h"
#include "analyze/ranks/findings.h"
#include "analyze/time/verdicts.h"
#include "analyze/watch.h"
#include "capture/statements.h"
#include "model/stored_digest.h"

#include <math.h>

const ss_timing *ss_summary_timing(const ss_summary *summary)
{
    SS_VEC_EACH (const ss_timing, timing, &summary->timings)
        if (timing->steady.count)
            return timing;
    return NULL;
}

static ss_status check_operators_were_seen(ss_summary *summary, ss_error *err)
{
    const char *why = ss_results_why_missing(&summary->results, SS_FACT_STEADY_OPERATORS);
    return why ? ss_fail(err, SS_ERR_NO_DATA, "%s", why) : SS_OK;
}

static ss_status check_devices_were_seen(ss_summary *summary, ss_error *err)
{
    for (size_t i = 0; i < summary->trace->processes.count; i++)
        SS_VEC_EACH (const ss_property, property, &summary->trace->processes.items[i]->properties)
            if (ss_starts_with(property->key, SS_PROPERTY_UNMEASURED))
                return ss_fail(err, SS_ERR_NO_DATA, SS_UNMEASURED_WORDS, property->key + strlen(SS_PROPERTY_UNMEASURED),
                               property->value);
    return SS_OK;
}

static ss_status check_stacks_were_sampled(ss_summary *summary, ss_error *err)
{
    SS_VEC_EACH (const ss_timing, timing, &summary->timings)
        if (ss_process_property_is(timing->process, "samples", "no"))
            return ss_fail(err, SS_ERR_NO_DATA,
                           "the system refused stack samples, so only a DataLoader's time counts as data");
    return SS_OK;
}

// clang-format off
static const ss_finding_source sources[] = {
    ss_find_slow_steps,
    ss_find_peak_and_oom,
    ss_find_leaks,
    check_operators_were_seen,
    ss_find_device_faults,
    ss_find_watched_changes,
    check_devices_were_seen,
    check_stacks_were_sampled,
    /* one per line */
};
// clang-format on

static ss_status ask_sources(ss_trace *trace, const ss_results_options *options, ss_fact_set also, ss_summary *out,
                             ss_error *err)
{
    *out = (ss_summary){.trace = trace, .peak.bytes = SS_UNKNOWN, .compiled_share = NAN};
    ss_fact_set facts = SS_FACT_STACK_TIMES | SS_FACT_WORKERS | SS_FACT_STEADY_OPERATORS | SS_FACT_STEADY_KERNELS |
                        SS_FACT_LEAKS | SS_FACT_PEAK | SS_FACT_EXHAUSTION | SS_FACT_WATCHES | SS_FACT_RANKS;
    SS_TRY(ss_results_compute(trace, options, facts | also, &out->results, err));
    SS_VEC_EACH (const ss_timing, timing, ss_results_timings(&out->results))
        if (!ss_vec_push(&out->timings, *timing))
            return ss_fail_nomem(err);
    size_t digests = ss_count_stored_digests(trace);
    if (digests && digests == trace->processes.count)
        return SS_OK;
    for (size_t i = 0; i < SS_COUNT(sources); i++) {
        ss_error cause = {0};
        ss_status status = sources[i](out, &cause);
        if (status == SS_ERR_NO_DATA)
            out->findings.out_of_memory |=
                !ss_vec_push(&out->unknowns, ss_findings_text(&out->findings, "%s", cause.message));
        else if (status != SS_OK)
            return ss_fail(err, status, "%s", cause.message);
    }
    return SS_OK;
}

/* The record's own faults come first, since they often explain the rest, as a cut explains too few steps. */
static ss_status finish(ss_summary *summary, ss_error *err)
{
    ss_doubts doubts = {0};
    ss_doubt_processes(&doubts, summary->trace);
    ss_doubts_copy(&doubts, &summary->doubts);
    ss_doubts_release(&summary->doubts);
    summary->doubts = doubts;
    return summary->findings.out_of_memory || doubts.out_of_memory ? ss_fail_nomem(err) : SS_OK;
}

ss_status ss_summarize_each_rank(ss_trace *trace, const ss_results_options *options, ss_fact_set also, ss_summary *out,
                                 ss_error *err)
{
    SS_TRY(ask_sources(trace, options, also, out, err));
    return finish(out, err);
}

ss_status ss_summarize(ss_trace *trace, const ss_results_options *options, ss_fact_set also, ss_summary *out,
                       ss_error *err)
{
    SS_TRY(ask_sources(trace, options, also, out, err));
    ss_summarize_job(out);
    ss_findings_sort(&out->findings);
    ss_doubt_missing_ranks(&out->doubts, trace);
    return finish(out, err);
}

void ss_summary_release(ss_summary *summary)
{
    ss_vec_release(&summary->timings);
    ss_findings_release(&summary->findings);
    ss_results_release(&summary->results);
    ss_vec_release(&summary->unknowns);
    ss_doubts_release(&summary->doubts);
}
