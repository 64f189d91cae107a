#include "analyze/ranks/findings.h"
#include "model/stored_digest.h"

static const char *copy_text(ss_findings *to, const char *text)
{
    return text ? ss_findings_text(to, "%s", text) : NULL;
}

static void copy_findings(ss_findings *to, const ss_findings *from, int rank)
{
    SS_VEC_EACH (const ss_finding, finding, &from->list) {
        if (finding->rank != rank)
            continue;
        ss_finding copy = *finding;
        const char **texts[] = {&copy.kind, &copy.message, &copy.evidence, &copy.fix, &copy.file};
        for (size_t i = 0; i < SS_COUNT(texts); i++)
            *texts[i] = copy_text(to, *texts[i]);
        to->out_of_memory |= !ss_vec_push(&to->list, copy);
    }
}

void ss_digest_take_verdicts(ss_digest *digest, const ss_summary *summary)
{
    ss_findings *findings = &digest->findings;
    copy_findings(findings, &summary->findings, ss_digest_rank(digest));
    if (summary->peak.rank == ss_digest_rank(digest))
        digest->peak = summary->peak;
    for (size_t i = 0; i < summary->unknowns.count; i++)
        findings->out_of_memory |= !ss_vec_push(&digest->unknowns, copy_text(findings, summary->unknowns.items[i]));
    unsigned known = 0; /* one reason for each is enough */
    SS_VEC_EACH (const ss_doubt, doubt, &summary->doubts.list) {
        if ((doubt->rank != ss_digest_rank(digest) && doubt->rank != SS_ALL_RANKS) || !(doubt->about & ~known))
            continue;
        ss_doubts_add(&digest->doubts, doubt->rank, doubt->about, "%s", doubt->reason);
        known |= doubt->about;
    }
}

static void add_unknown(ss_summary *summary, const char *text)
{
    for (size_t i = 0; i < summary->unknowns.count; i++)
        if (strcmp(summary->unknowns.items[i], text) == 0)
            return;
    summary->findings.out_of_memory |= !ss_vec_push(&summary->unknowns, copy_text(&summary->findings, text));
}

static void take_digest(ss_summary *summary, ss_timing *timing, const ss_digest *digest)
{
    *timing = digest->timing;
    copy_findings(&summary->findings, &digest->findings, ss_digest_rank(digest));
    if (digest->peak.bytes >= 0 && ss_displaces_peak(&summary->peak, digest->peak.device, digest->peak.bytes))
        summary->peak = digest->peak;
    for (size_t i = 0; i < digest->unknowns.count; i++)
        add_unknown(summary, digest->unknowns.items[i]);
    ss_doubts_copy(&summary->doubts, &digest->doubts);
}

/* Speeding up the straggler alone helps only until it has caught up, so what else is found there is a part of that. */
static void limit_gains(ss_findings *findings, const ss_rank *straggler)
{
    int rank = ss_digest_rank(&straggler->digest);
    SS_VEC_EACH (ss_finding, finding, &findings->list) {
        if (finding->rank != rank)
            continue;
        bool is_shared = false;
        SS_VEC_EACH (const ss_finding, other, &findings->list)
            is_shared |= other->rank != rank && strcmp(other->kind, finding->kind) == 0;
        if (!is_shared)
            finding->gain = SS_MIN(finding->gain, straggler->lateness.time - 1);
    }
}

void ss_summarize_job(ss_summary *summary)
{
    const ss_ranks *ranks = ss_results_ranks(&summary->results);
    if (!ranks)
        return;
    ss_findings *findings = &summary->findings;
    for (size_t i = 0; i < ranks->list.count; i++)
        if (ss_stored_digest(summary->timings.items[i].process))
            take_digest(summary, &summary->timings.items[i], &ranks->list.items[i].digest);
    if (ranks->straggler)
        limit_gains(findings, ranks->straggler);
    ss_add_rank_findings(ranks, findings);
    if (ranks->missing.count)
        add_unknown(summary, ss_findings_text(findings, "%s of the job's %d: not in this record",
                                              ss_describe_ranks(findings, &ranks->missing), ranks->world_size));
    if (ranks->undecided && !ranks->straggler && ranks->list.count > 1)
        add_unknown(summary, ss_findings_text(findings, "stragglers: %s", ranks->undecided));
}
