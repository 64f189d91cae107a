#include "present/report/sections.h"

#include "analyze/redact/redact.h"
#include "judge/judge.h"

enum { MOST_FINDINGS = 100, MOST_CHANGES = 100, LONGEST_TEXT = 1000, EVENTS_FOR_WAITS = 2000000 };

/* A finding that several ranks share stays once, with their number. */
static void keep_distinct_findings(ss_json *json, ss_findings *findings)
{
    ss_shared_finding shared[MOST_FINDINGS];
    size_t left_out;
    findings->list.count = ss_share_findings(findings, shared, MOST_FINDINGS, &left_out);
    for (size_t i = 0; i < findings->list.count; i++)
        findings->list.items[i] = *shared[i].finding;
    ss_json_int(json, "findings_left_out", (int64_t)left_out);
    SS_JSON_ARRAY (json, "finding_ranks")
        for (size_t i = 0; i < findings->list.count; i++)
            ss_json_int(json, NULL, (int64_t)shared[i].ranks);
}

static void write_sections(ss_json *json, ss_summary *summary)
{
    const ss_trace *trace = summary->trace;
    bool redacted = trace->processes.count && ss_process_is_redacted(trace->processes.items[0]);
    ss_json_string(json, "version", SS_VERSION);
    ss_json_string(json, "path", redacted ? NULL : trace->path);
    ss_json_string(json, "format", trace->format);
    keep_distinct_findings(json, &summary->findings);
    ss_write_summary(json, summary);
    SS_JSON_ARRAY (json, "finding_sources")
        SS_VEC_EACH (const ss_finding, finding, &summary->findings.list) {
            const ss_timing *rank = ss_results_timing(&summary->results, finding->rank);
            ss_report_source(json, NULL, rank ? rank->process : NULL, finding->file, finding->line);
        }
    SS_JSON_ARRAY (json, "finding_cards")
        SS_VEC_EACH (const ss_finding, finding, &summary->findings.list)
            SS_JSON_OBJECT (json, NULL) {
                ss_json_string(json, "view", ss_rule_of(finding) ? ss_rule_of(finding)->view : NULL);
                ss_json_bool(json, "urgent", finding->urgency < SS_URGENCY_SLOW);
            }
    ss_report_steps(json, summary);
    ss_report_memory(json, &summary->results);
    ss_report_leaks(json, &summary->results.leaks);
    ss_report_tables(json, &summary->results);
}

static ss_status write_comparison(ss_json *json, ss_diff_input baseline, ss_diff_input now, ss_error *err)
{
    ss_diff diff;
    ss_status status = ss_diff_analyze(baseline, now, &diff, err);
    if (status == SS_OK) {
        for (int grouping = 0; grouping < SS_DIFF_GROUPING_COUNT; grouping++)
            diff.tables[grouping].rows.count = SS_MIN(diff.tables[grouping].rows.count, (size_t)MOST_CHANGES);
        SS_JSON_OBJECT (json, "comparison")
            ss_write_diff(json, &diff);
    }
    ss_diff_release(&diff);
    return status;
}

ss_status ss_write_report(ss_json *json, ss_trace *trace, ss_diff_input baseline, const ss_results_options *options,
                          ss_error *err)
{
    json->longest_text = LONGEST_TEXT;
    bool has_kernels = ss_trace_has(trace) & SS_HAS_KERNELS;
    ss_results_options wanted = {.timing = options->timing,
                                 .owners = options->owners,
                                 .pace_event_limit = EVENTS_FOR_WAITS,
                                 .tables.order = has_kernels ? SS_OPS_BY_SELF_DEVICE : SS_OPS_BY_SELF};
    ss_fact_set facts = SS_FACT_PACE | SS_FACT_HOLDINGS | SS_FACT_CURVES | SS_FACT_POOLS | SS_FACT_OPERATORS |
                        SS_FACT_MODULES | SS_FACT_LINES | (has_kernels ? SS_FACT_KERNELS : 0);
    ss_summary summary;
    ss_status status = ss_summarize(trace, &wanted, facts, &summary, err);
    if (status == SS_OK)
        write_sections(json, &summary);
    ss_diff_input now = {trace, .owners = wanted.owners ? wanted.owners : ss_results_owners(&summary.results)};
    if (status == SS_OK && baseline.trace)
        status = write_comparison(json, baseline, now, err);
    ss_summary_release(&summary);
    ss_write_flaws(json, trace);
    return status;
}
