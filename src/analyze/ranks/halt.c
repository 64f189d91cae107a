/* Why a job hung or broke off. Ranks that are killed together stop a collective or two apart, so being behind is not
 * enough: another rank must have waited long, or have lived to see the collective fail. */
#include "analyze/ranks/ranks.h"
#include "analyze/ranks/thresholds.h"

static const char default_group[] = "0";

static ss_time long_wait(const ss_digest *digest)
{
    return SS_MAX(LONG_WAIT, LONG_WAIT_STEPS * digest->timing.steady.median);
}

static const ss_group_progress *progress_in(const ss_rank *rank, const char *group)
{
    SS_VEC_EACH (const ss_group_progress, progress, &rank->digest.groups)
        if (strcmp(progress->group, group) == 0)
            return progress;
    return NULL;
}

/* Such a collective returns without all its ranks only by failing. */
static bool needs_every_rank(const char *name)
{
    return !strstr(name, "ccl:") && (strstr(name, ":all") || strstr(name, ":barrier"));
}

static bool never_entered(const ss_rank *rank, const ss_halt *halt)
{
    const ss_digest *waiter = &halt->waiter->digest;
    const ss_group_progress *awaited = halt->collective;
    const ss_group_progress *own = progress_in(rank, awaited->group);
    bool is_behind = own ? own->entered <= awaited->number : strcmp(awaited->group, default_group) == 0;
    /* Without a group's name, ranks need not have the same collectives at all. */
    if (!is_behind || (!*awaited->group && !awaited->unfinished))
        return false;
    if (awaited->unfinished && awaited->duration >= long_wait(waiter))
        return true;
    /* A collective that fails wakes its waiter first, which may close its record before the collective's end is in. */
    if (awaited->unfinished && waiter->ending != SS_RANK_ENDED)
        return false;
    /* Otherwise the records merely end at different times, as when they are read while the job runs. */
    if (rank->digest.ending == SS_RANK_RUNNING && waiter->ending == SS_RANK_RUNNING)
        return false;
    return waiter->timing.step_count <= rank->digest.timing.step_count + MOST_STEPS_AHEAD &&
           (waiter->ending == SS_RANK_ENDED || needs_every_rank(awaited->name));
}

static bool stopped_inside(const ss_rank *rank, const ss_halt *halt)
{
    const ss_group_progress *own = progress_in(rank, halt->collective->group);
    const ss_rank *waiter = halt->waiter;
    if (!own || !own->unfinished)
        return false;
    if (waiter->digest.ending == SS_RANK_ENDED && rank->digest.ending == SS_RANK_KILLED)
        return true;
    if (waiter->digest.ending == SS_RANK_ENDED && !halt->collective->unfinished)
        return own->duration >= long_wait(&rank->digest);
    double silence = (double)(waiter->digest.last_seen - rank->digest.last_seen) -
                     ((double)waiter->clock_offset - (double)rank->clock_offset);
    return halt->collective->duration >= long_wait(&waiter->digest) && silence >= (double)long_wait(&waiter->digest);
}

/* Its own part was done, but its connections went down with it before the waiter had read the last of the data. */
static bool died_after(const ss_rank *rank, const ss_halt *halt)
{
    const ss_group_progress *own = progress_in(rank, halt->collective->group);
    const ss_digest *waiter = &halt->waiter->digest;
    return own && own->number == halt->collective->number && rank->digest.ending == SS_RANK_KILLED &&
           waiter->ending == SS_RANK_ENDED && waiter->timing.step_count < rank->digest.timing.step_count;
}

static bool calls_another(const ss_rank *rank, const ss_halt *halt)
{
    const ss_group_progress *own = progress_in(rank, halt->collective->group);
    return own && *own->group && own->number == halt->collective->number &&
           strcmp(own->name, halt->collective->name) != 0 && own->duration >= long_wait(&rank->digest);
}

static bool blame(ss_ranks *ranks, ss_halt halt, bool (*is_at_fault)(const ss_rank *, const ss_halt *))
{
    SS_VEC_EACH (ss_rank, rank, &ranks->list) {
        rank->holds_up = rank != halt.waiter && rank->digest.knows_progress && is_at_fault(rank, &halt);
        if (rank->holds_up)
            ranks->halt = halt;
    }
    return ranks->halt.kind != SS_HALT_NONE;
}

/* The ranks that wait for it may keep yet others waiting, so one that waits itself is blamed only for want of any that
 * does not. */
static bool blames_a_free_rank(const ss_ranks *ranks)
{
    SS_VEC_EACH (const ss_rank, rank, &ranks->list) {
        bool waits = false;
        SS_VEC_EACH (const ss_group_progress, progress, &rank->digest.groups)
            waits |= progress->unfinished && strcmp(progress->group, ranks->halt.collective->group) != 0;
        if (rank->holds_up && !waits)
            return true;
    }
    return false;
}

/* For each group, the rank that got furthest; of those, the one that was seen last. */
static bool leads_group(const ss_ranks *ranks, const ss_rank *rank, const ss_group_progress *progress)
{
    SS_VEC_EACH (const ss_rank, other, &ranks->list) {
        const ss_group_progress *rival = other->digest.knows_progress ? progress_in(other, progress->group) : NULL;
        if (!rival || other == rank)
            continue;
        double lead = (double)(rank->digest.last_seen - other->digest.last_seen) -
                      ((double)rank->clock_offset - (double)other->clock_offset);
        if (rival->number != progress->number ? rival->number > progress->number
                                              : lead < 0 || (lead == 0 && other < rank))
            return false;
    }
    return true;
}

static bool explain_wait(ss_ranks *ranks, const ss_rank *waiter, const ss_group_progress *collective)
{
    ranks->halt = (ss_halt){0};
    if (blame(ranks, (ss_halt){SS_HALT_NEVER_ENTERED, waiter, collective}, never_entered) ||
        blame(ranks, (ss_halt){SS_HALT_STOPPED_INSIDE, waiter, collective}, stopped_inside) ||
        blame(ranks, (ss_halt){SS_HALT_DIED_AFTER, waiter, collective}, died_after) ||
        blame(ranks, (ss_halt){SS_HALT_MISMATCH, waiter, collective}, calls_another))
        return true;
    if (collective->unfinished && collective->duration >= long_wait(&waiter->digest))
        ranks->halt = (ss_halt){SS_HALT_UNEXPLAINED, waiter, collective};
    return ranks->halt.kind != SS_HALT_NONE;
}

void ss_explain_halt(ss_ranks *ranks)
{
    ss_halt best = {0};
    SS_VEC_EACH (const ss_rank, rank, &ranks->list) {
        SS_VEC_EACH (const ss_group_progress, progress, &rank->digest.groups) {
            if (!rank->digest.knows_progress || !leads_group(ranks, rank, progress) ||
                !explain_wait(ranks, rank, progress))
                continue;
            if (blames_a_free_rank(ranks))
                return;
            best = !best.kind || ranks->halt.kind < best.kind ? ranks->halt : best;
        }
    }
    if (best.kind)
        explain_wait(ranks, best.waiter, best.collective);
}
