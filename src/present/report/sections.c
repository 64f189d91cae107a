#include "present/report/sections.h"

#include "analyze/redact/redact.h"
#include "present/diff/output.h"
#include "present/flaws.h"
#include "present/summary/json.h"

enum { MOST_FINDINGS = 100, MOST_CHANGES = 100, LONGEST_TEXT = 1000, EVENTS_FOR_WAITS = 2000000 };

static const ss_process *process_of(const ss_timings *timings, int rank)
{
    SS_VEC_EACH (const ss_timing, timing, timings)
        if (timing->process->rank == rank)
            return timing->process;
    return NULL;
}

static void write_identity(ss_json *json, const ss_trace *trace)
{
    bool redacted = trace->processes.count && ss_process_is_redacted(trace->processes.items[0]);
    ss_json_string(json, "version", SS_VERSION);
    ss_json_string(json, "path", redacted ? NULL : trace->path);
    ss_json_string(json, "format", trace->format);
}

/* What several ranks share stays once, with their number. */
static void keep_distinct_findings(ss_json *json, ss_findings *findings)
{
    int64_t ranks[MOST_FINDINGS] = {0};
    size_t kept = 0;
    int64_t left_out = 0;
    SS_VEC_EACH (const ss_finding, finding, &findings->list) {
        size_t i = 0;
        while (i < kept && !ss_finding_is_same_on_other_rank(&findings->list.items[i], finding))
            i++;
        if (i == MOST_FINDINGS) {
            left_out++;
            continue;
        }
        if (i == kept)
            findings->list.items[kept++] = *finding;
        ranks[i]++;
    }
    findings->list.count = kept;
    ss_json_int(json, "findings_left_out", left_out);
    ss_json_begin_array(json, "finding_ranks");
    for (size_t i = 0; i < kept; i++)
        ss_json_int(json, NULL, ranks[i]);
    ss_json_end_array(json);
}

static ss_status write_sections(ss_json *json, ss_summary *summary, ss_error *err)
{
    keep_distinct_findings(json, &summary->findings);
    ss_write_summary(json, summary);
    ss_json_begin_array(json, "finding_sources");
    SS_VEC_EACH (const ss_finding, finding, &summary->findings.list)
        ss_report_source(json, NULL, process_of(&summary->timings, finding->rank), finding->file, finding->line);
    ss_json_end_array(json);
    ss_report_steps(json, &summary->timings);
    ss_report_paces(json, summary);
    SS_TRY(ss_report_memory(json, &summary->results, err));
    ss_report_leaks(json, ss_results_leaks(&summary->results));
    return ss_report_tables(json, &summary->results, err);
}

static ss_status write_comparison(ss_json *json, ss_trace *trace, ss_trace *baseline, ss_error *err)
{
    ss_diff diff;
    ss_status status = ss_diff_analyze((ss_diff_input){baseline}, (ss_diff_input){trace}, &diff, err);
    if (status == SS_OK) {
        for (int grouping = 0; grouping < SS_DIFF_GROUPING_COUNT; grouping++)
            diff.tables[grouping].rows.count = SS_MIN(diff.tables[grouping].rows.count, (size_t)MOST_CHANGES);
        ss_json_begin_object(json, "comparison");
        ss_write_diff(json, &diff);
        ss_json_end_object(json);
    }
    ss_diff_release(&diff);
    return status;
}

ss_status ss_report_write(ss_json *json, ss_trace *trace, ss_trace *baseline, const ss_timing_options *options,
                          ss_error *err)
{
    json->longest_text = LONGEST_TEXT;
    write_identity(json, trace);
    bool has_kernels = ss_trace_has(trace) & SS_HAS_KERNELS;
    ss_results_options wanted = {.timing = *options,
                                 .pace_event_limit = EVENTS_FOR_WAITS,
                                 .tables.order = has_kernels ? SS_OPS_BY_SELF_DEVICE : SS_OPS_BY_SELF};
    ss_fact_set facts = SS_FACT_PACE | SS_FACT_HOLDINGS | SS_FACT_CURVES | SS_FACT_POOLS | SS_FACT_OPERATORS |
                        SS_FACT_MODULES | SS_FACT_LINES | (has_kernels ? SS_FACT_KERNELS : 0);
    ss_summary summary;
    ss_status status = ss_summarize(trace, &wanted, facts, &summary, err);
    if (status == SS_OK)
        status = write_sections(json, &summary, err);
    ss_summary_release(&summary);
    SS_TRY(status);
    if (baseline)
        SS_TRY(write_comparison(json, trace, baseline, err));
    ss_write_flaws(json, trace);
    return SS_OK;
}
