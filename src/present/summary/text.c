#include "present/summary/text.h"

#include "analyze/memory/words.h"
#include "present/terminal.h"
#include "present/text.h"
#include "present/timing.h"

#include <math.h>

enum { TOP_OPERATORS = 4, TOP_OWNERS = 6, MAX_FINDINGS = 8 };

static void describe_steps(ss_buffer *text, const ss_summary *summary, const ss_timing *timing)
{
    bool one = timing->step_count == 1;
    bool trains = timing->trains;
    ss_buffer_printf(text, "%s %s%s, %s per %s (p95 %s)", ss_format_count((int64_t)timing->step_count).text,
                     trains ? "step" : "evaluation batch", one ? "" : (trains ? "s" : "es"),
                     ss_format_time((double)timing->steady.median).text, trains ? "step" : "batch",
                     ss_format_time((double)timing->steady.p95).text);
    double rate = 0;
    SS_VEC_EACH (const ss_timing, rank, &summary->timings)
        rate += rank->steady.count ? rank->steady.samples_per_second : 0;
    if (!isnan(rate))
        ss_buffer_printf(text, ", %s samples/s", ss_format_rate(rate).text);
}

static void print_headline(FILE *out, const ss_summary *summary)
{
    ss_buffer text = {0};
    const ss_timing *timing = ss_summary_timing(summary);
    if (summary->timings.count > 1)
        ss_buffer_printf(&text, "%s ranks, ", ss_format_count((int64_t)summary->timings.count).text);
    if (timing)
        describe_steps(&text, summary, timing);
    else
        ss_buffer_append_string(&text, "no steps");
    if (summary->peak.bytes >= 0)
        ss_buffer_printf(&text, ", peak %s on %s", ss_format_bytes((double)summary->peak.bytes).text,
                         ss_device_name(summary->peak.device).text);
    if (summary->peak.bytes >= 0 && summary->timings.count > 1)
        ss_buffer_printf(&text, " of rank %d", summary->peak.rank);
    ss_print_line(out, "stepscope: %s", ss_buffer_text(&text));
    ss_buffer_release(&text);
}

static const char *heading_of(const ss_finding *finding)
{
    if (finding->urgency == SS_URGENCY_FATAL)
        return strcmp(finding->kind, "oom") == 0 ? "OOM" : "STUCK";
    if (finding->urgency == SS_URGENCY_LEAK)
        return strcmp(finding->kind, "leak") == 0 ? "LEAK" : "GROWS";
    return finding->urgency == SS_URGENCY_WATCH ? "WATCH" : "SLOW";
}

void ss_print_finding(FILE *out, const ss_finding *finding, const char *who)
{
    fprintf(out, "%s%-6s%s ",
            ss_terminal_style(out, finding->urgency < SS_URGENCY_SLOW ? SS_STYLE_RED : SS_STYLE_YELLOW),
            heading_of(finding), ss_terminal_style(out, SS_STYLE_PLAIN));
    ss_print_line(out, "%s%s", who, finding->message);
    for (const char *line = finding->evidence; line;) {
        size_t length = strcspn(line, "\n");
        ss_print_line(out, "       %.*s", (int)length, line);
        line = line[length] ? line + length + 1 : NULL;
    }
    if (finding->fix)
        ss_print_line(out, "       fix: %s", finding->fix);
    if (finding->gain > 0)
        ss_print_line(out, "       saves at most %s per step", ss_format_time((double)finding->gain).text);
}

static void print_finding(FILE *out, const ss_summary *summary, const ss_finding *finding, size_t ranks)
{
    char who[48] = "";
    if (ranks > 1)
        snprintf(who, sizeof who, "rank %d and %zu more: ", finding->rank, ranks - 1);
    else if (summary->timings.count > 1 && !ss_starts_with(finding->message, "rank"))
        snprintf(who, sizeof who, "rank %d: ", finding->rank);
    ss_print_finding(out, finding, who);
}

/* What several ranks share is shown once. */
void ss_print_findings(FILE *out, const ss_summary *summary)
{
    const ss_finding *shown[MAX_FINDINGS];
    size_t ranks[MAX_FINDINGS];
    size_t count = 0;
    size_t hidden = 0;
    SS_VEC_EACH (const ss_finding, finding, &summary->findings.list) {
        size_t i = 0;
        while (i < count && !ss_finding_is_same_on_other_rank(shown[i], finding))
            i++;
        if (i < count) {
            ranks[i]++;
        } else if (count < MAX_FINDINGS) {
            shown[count] = finding;
            ranks[count++] = 1;
        } else {
            hidden++;
        }
    }
    for (size_t i = 0; i < count; i++)
        print_finding(out, summary, shown[i], ranks[i]);
    if (hidden)
        ss_print_line(out, "       and %zu more; stepscope summary --json lists them all", hidden);
    if (!count)
        ss_print_line(out, "no findings%s",
                      summary->unknowns.count || summary->doubts.list.count ? " in what could be checked" : "");
}

static void print_phases(FILE *out, const ss_summary *summary)
{
    const ss_timing *timing = ss_summary_timing(summary);
    if (!timing)
        return;
    ss_buffer text = {0};
    ss_describe_phases(&text, &timing->steady);
    if (summary->timings.count > 1)
        ss_buffer_printf(&text, "  (rank %d)", timing->process->rank);
    ss_print_line(out, "step   %s", ss_buffer_text(&text));
    ss_buffer_release(&text);
    ss_print_timing_remarks(out, "       ", timing, summary->compiled_share);
    if (timing->evaluation.count)
        ss_print_line(
            out, "       set apart: %s in %s evaluation batch%s", ss_format_time((double)timing->evaluation.total).text,
            ss_format_count((int64_t)timing->evaluation.count).text, timing->evaluation.count == 1 ? "" : "es");
}

static void print_operators(FILE *out, const ss_summary *summary)
{
    const ss_ops *ops = ss_results_steady_operators(&summary->results);
    if (!ops)
        return;
    size_t steps = ss_results_steps_within_limit(&summary->results);
    ss_buffer text = {0};
    double total = (double)(ops->has_device_time ? ops->self.device_time : ops->self.time);
    for (size_t i = 0; i < SS_MIN(ops->rows.count, (size_t)TOP_OPERATORS) && total > 0; i++) {
        const ss_op_row *row = &ops->rows.items[i];
        if (ops->has_device_time && !row->self.device_time)
            break;
        ss_buffer_printf(
            &text, "%s%.60s %s", i ? "  " : "", ss_names_text(&ops->names, row->key.name),
            ss_format_percent((double)(ops->has_device_time ? row->self.device_time : row->self.time) / total).text);
    }
    if (text.length && ops->has_device_time)
        ss_buffer_append_string(&text, "  (of device time)");
    if (text.length && steps)
        ss_buffer_printf(&text, "  (in %s steps)", ss_format_count((int64_t)steps).text);
    if (text.length)
        ss_print_line(out, "ops    %s", ss_buffer_text(&text));
    ss_buffer_release(&text);
}

static void print_owners(FILE *out, const ss_peak *peak)
{
    if (!peak->has_owners || peak->bytes <= 0)
        return;
    ss_buffer text = {0};
    ss_describe_owners(&text, &peak->owners, TOP_OWNERS, "  ");
    ss_print_line(out, "peak   %s", ss_buffer_text(&text));
    ss_buffer_release(&text);
}

void ss_print_summary(FILE *out, const ss_summary *summary)
{
    print_headline(out, summary);
    fputc('\n', out);
    ss_print_findings(out, summary);
    fputc('\n', out);
    print_phases(out, summary);
    print_operators(out, summary);
    print_owners(out, &summary->peak);
    for (size_t i = 0; i < summary->unknowns.count; i++)
        ss_print_line(out, "%-6s %s", i ? "" : "unseen", summary->unknowns.items[i]);
    ss_print_line(out, "more   stepscope steps | ops%s | memory | leaks%s | report",
                  ss_trace_has(summary->trace) & SS_HAS_KERNELS ? " | kernels" : "",
                  summary->timings.count > 1 ? " | ranks" : "");
}

ss_status ss_cli_print_summary(FILE *out, ss_trace *trace, ss_error *err)
{
    ss_summary summary;
    ss_status status = ss_summarize(trace, NULL, 0, &summary, err);
    if (status == SS_OK)
        ss_print_summary(out, &summary);
    ss_summary_release(&summary);
    return status;
}
