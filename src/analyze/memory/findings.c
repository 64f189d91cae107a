#include "analyze/memory/findings.h"

#include "analyze/memory/exhaustion.h"
#include "analyze/summary.h"

static const char *take_text(ss_findings *findings, ss_buffer *text)
{
    const char *kept = text->length ? ss_findings_text(findings, "%s", ss_buffer_text(text)) : NULL;
    findings->out_of_memory |= text->failed;
    ss_buffer_release(text);
    *text = (ss_buffer){0};
    return kept;
}

static void add_finding(ss_findings *findings, const ss_device_memory *memory, const ss_exhaustion *exhaustion)
{
    ss_buffer text = {0};
    ss_exhaustion_headline(&text, memory, exhaustion);
    ss_finding *finding =
        ss_findings_add(findings, "oom", SS_URGENCY_FATAL, memory->process->rank, "%s", ss_buffer_text(&text));
    text.length = 0;
    ss_exhaustion_evidence(&text, memory, exhaustion);
    finding->evidence = take_text(findings, &text);
    ss_exhaustion_advice(&text, exhaustion);
    finding->fix = take_text(findings, &text);
    const ss_moment *moment = &memory->moments[exhaustion->moment];
    ss_finding_locate(findings, finding, memory->process, moment->stack);
    const ss_holding *largest = moment->holdings.groups[SS_GROUP_LINE].items;
    if (!finding->file && largest && largest->name) {
        finding->file = ss_findings_text(findings, "%s", largest->name);
        finding->line = largest->line;
    }
}

ss_status ss_find_peak_and_oom(ss_summary *summary, ss_error *err)
{
    const ss_results *results = &summary->results;
    if (!ss_results_peak(results))
        return ss_fail(err, SS_ERR_NO_DATA, "%s", ss_results_why_missing(results, SS_FACT_PEAK));
    summary->peak = *ss_results_peak(results);
    SS_VEC_EACH (const ss_exhausted_device, device, ss_results_exhaustions(results))
        add_finding(&summary->findings, device->memory, &device->exhaustion);
    return SS_OK;
}
