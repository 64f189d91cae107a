#include "analyze/ranks/thresholds.h"
#include "judge/wording.h"

enum { MOST_RANKS_DESCRIBED = 4 };

static bool holds_up(const ss_rank *rank)
{
    return rank->holds_up;
}

static void explain_rank(ss_rule_context *context, const ss_rank *rank)
{
    const char *host = rank->digest.timing.process->host;
    ss_explain(context, "rank %d%s%s: %s", ss_digest_rank(&rank->digest), *host ? " on " : "", host,
               ss_describe_last_activity(context->findings, &rank->digest));
}

static void check(ss_rule_context *context)
{
    static const struct {
        const char *verb, *fix;
    } words[] = {
        [SS_HALT_NEVER_ENTERED] = {"never entered", "read that rank's own log; if it ended well, give every rank the "
                                                    "same number of batches and the same collectives"},
        [SS_HALT_STOPPED_INSIDE] = {"stopped inside", "read that rank's own log, and its machine's"},
        [SS_HALT_DIED_AFTER] = {"was killed just after", "read that rank's own log, and its machine's"},
        [SS_HALT_MISMATCH] = {"called another collective in place of",
                              "make every rank call the same collectives in the same order"},
        [SS_HALT_UNEXPLAINED] = {"waits in",
                                 "add the records of any missing ranks; with none missing, check the network"},
    };
    const ss_ranks *ranks = &context->results->ranks;
    const ss_halt *halt = &ranks->halt;
    if (halt->kind == SS_HALT_NONE)
        return;
    const ss_rank *named = NULL;
    SS_VEC_EACH (const ss_rank, rank, &ranks->list)
        named = !named && rank->holds_up ? rank : named;
    int waiter = ss_digest_rank(&halt->waiter->digest);
    const char *who =
        named ? ss_describe_ranks_that(context->findings, ranks, holds_up) : ss_say(context, "rank %d", waiter);
    named = named ? named : halt->waiter;
    const ss_group_progress *collective = halt->collective;
    bool may_yet_come = halt->kind == SS_HALT_NEVER_ENTERED && named->digest.ending == SS_RANK_RUNNING;
    const char *verb = may_yet_come ? "did not yet enter" : words[halt->kind].verb;
    ss_finding *finding = ss_find(context, "%s %s %s, collective %" PRId64 "%s%s", who, verb, collective->name,
                                  collective->number, *collective->group ? " of group " : "", collective->group);
    finding->rank = ss_digest_rank(&named->digest);
    size_t described = 0;
    SS_VEC_EACH (const ss_rank, rank, &ranks->list)
        if (rank->holds_up && described++ < MOST_RANKS_DESCRIBED)
            explain_rank(context, rank);
    explain_rank(context, halt->waiter);
    ss_explain(context, "rank %d was in that collective for %s", waiter,
               ss_format_time((double)collective->duration).text);
    if (ranks->missing.count)
        ss_explain(context, "there is no record of %s", ss_describe_ranks(context->findings, &ranks->missing));
    finding->fix = words[halt->kind].fix;
    ss_locate_line(context, named->digest.last_line.file, named->digest.last_line.line);
}

const ss_rule ss_stuck_rule = {
    .kind = "stuck",
    .when = "A job [hung or broke off](ranks.md#jobs-that-hang-or-break-off) in a collective. The line is the last one "
            "of the rank that held it up.",
    .urgency = SS_URGENCY_FATAL,
    .heading = "STUCK",
    .view = "Ranks",
    .scope = SS_ACROSS_RANKS,
    .needs = SS_FACT_RANKS,
    .fact_thresholds = SS_THRESHOLD_TABLE(SS_HALT_THRESHOLDS),
    .check = check,
};
