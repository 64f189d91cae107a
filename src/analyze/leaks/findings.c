#include "analyze/leaks/findings.h"

#include "analyze/leaks/wording.h"
#include "analyze/summary.h"

#include <math.h>

static void add_finding(ss_findings *findings, const ss_growth *growth, const char *kind)
{
    ss_buffer text = {0};
    ss_growth_headline(growth, &text);
    ss_finding *finding =
        ss_findings_add(findings, kind, SS_URGENCY_LEAK, growth->process->rank, "%s", ss_buffer_text(&text));
    text.length = 0;
    if (growth->verdict == SS_VERDICT_LEAK)
        finding->bytes_per_step = llround(growth->bytes_per_step);
    if (growth->lines.count) {
        ss_finding_locate(findings, finding, growth->process, growth->lines.items[0].stack);
        ss_growth_origin(growth, &text);
        if (growth->lines.count > 1)
            ss_buffer_printf(&text, ", and %zu more line%s", growth->lines.count - 1,
                             growth->lines.count > 2 ? "s" : "");
        ss_finding_explain(findings, finding, "allocated at %s", ss_buffer_text(&text));
    } else {
        ss_finding_explain(findings, finding, "%s", growth->reason);
    }
    if (growth->held_by)
        ss_finding_explain(findings, finding, "held by      %s", growth->held_by);
    findings->out_of_memory |= text.failed;
    ss_buffer_release(&text);
}

ss_status ss_find_leaks(ss_summary *summary, ss_error *err)
{
    if (!(ss_trace_has(summary->trace) & SS_HAS_MEMORY))
        return SS_OK; /* the peak's source has said so */
    const ss_leaks *leaks = ss_results_leaks(&summary->results);
    SS_VEC_EACH (const ss_growth, leak, &leaks->leaks)
        add_finding(&summary->findings, leak, "leak");
    SS_VEC_EACH (const ss_growth, growth, &leaks->growth)
        if (growth->verdict == SS_VERDICT_UNTRACKED)
            add_finding(&summary->findings, growth, "host-growth");
    ss_doubts_copy(&summary->doubts, &leaks->doubts);
    const char *doubt = ss_doubts_explain(&summary->doubts, summary->trace, SS_DOUBT_LEAKS);
    return doubt && leaks->steps && !leaks->leaks.count ? ss_fail(err, SS_ERR_NO_DATA, "leaks: %s", doubt) : SS_OK;
}
