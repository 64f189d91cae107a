/* What can be said of a run as a whole, once its growth has been judged. */
#include "analyze/leaks/context.h"
#include "analyze/leaks/wording.h"
#include "base/units.h"
#include "model/stored_digest.h"

static const char *why_too_few_steps(const ss_process *rank)
{
    size_t steps = ss_process_main_steps(rank)->count;
    if (!steps && !ss_process_is_capture(rank))
        return "this record has no steps to compare; `stepscope steps` says how to get them";
    if (!steps)
        return "this record has no steps to compare; mark them with stepscope.step()";
    return steps < SS_FEWEST_STEPS ? "the run was too short to tell; a verdict takes at least 8 steps" : NULL;
}

static void doubt_short_ranks(const ss_trace *trace, ss_doubts *doubts)
{
    for (size_t i = 0; i < trace->processes.count; i++) {
        const ss_process *process = trace->processes.items[i];
        const char *why = why_too_few_steps(process);
        if (why && process->role == SS_ROLE_RANK && !ss_stored_digest(process))
            ss_doubts_add(doubts, process->rank, SS_DOUBT_LEAKS, "%s", why);
    }
}

static void doubt_undecided(const ss_growth *growth, ss_doubts *doubts)
{
    ss_buffer text = {0};
    ss_growth_headline(growth, &text);
    if (growth->lines.count && growth->lines.items[0].frame) {
        ss_buffer_append_string(&text, " at ");
        ss_growth_place(growth, growth->lines.items, &text);
    }
    ss_doubts_add(doubts, growth->process->rank, SS_DOUBT_LEAKS, "%s may be a leak: %s", ss_buffer_text(&text),
                  growth->reason);
    doubts->out_of_memory |= text.failed;
    ss_buffer_release(&text);
}

/* Finding no leak is a verdict only when the whole job was seen. */
static const char *what_is_missing(const ss_trace *trace, ss_leaks *leaks)
{
    if (!(ss_trace_has(trace) & SS_HAS_MEMORY))
        return "this record has no allocations; record with `stepscope run`, or with profile_memory=True";
    ss_doubts unseen = {0};
    ss_doubts_copy(&unseen, &leaks->doubts);
    ss_doubt_processes(&unseen, trace);
    ss_doubt_missing_ranks(&unseen, trace);
    const char *why = ss_doubts_explain(&unseen, trace, SS_DOUBT_LEAKS);
    const char *text = NULL;
    if (why && leaks->steps < SS_FEWEST_STEPS)
        text = ss_arena_strdup(&leaks->arena, why);
    else if (why)
        text = ss_arena_printf(&leaks->arena, "no tensors leak in the %s steps on record, but %s",
                               ss_format_count(leaks->steps).text, why);
    leaks->doubts.out_of_memory |= unseen.out_of_memory || (why && !text);
    ss_doubts_release(&unseen);
    return text;
}

static const char *headline_of(ss_leaks *leaks, const char *but)
{
    ss_formatted steps = ss_format_count(leaks->steps);
    size_t count = leaks->leaks.count;
    if (leaks->missing)
        return ss_arena_printf(&leaks->arena, "no verdict: %s", leaks->missing);
    if (count)
        return ss_arena_printf(&leaks->arena, "%zu leak%s in %s steps", count, count > 1 ? "s" : "", steps.text);
    return ss_arena_printf(&leaks->arena, "no leak of tensors found in %s steps%s", steps.text, but);
}

ss_status ss_leaks_conclude(const ss_trace *trace, ss_leaks *leaks, ss_error *err)
{
    doubt_short_ranks(trace, &leaks->doubts);
    leaks->missing = leaks->leaks.count ? NULL : what_is_missing(trace, leaks);
    const char *but = "";
    SS_VEC_EACH (const ss_growth, growth, &leaks->growth) {
        if (growth->verdict == SS_VERDICT_UNTRACKED)
            but = ", but other memory keeps growing";
        if (growth->verdict != SS_VERDICT_UNDECIDED)
            continue;
        doubt_undecided(growth, &leaks->doubts);
        but = *but ? but : ", but some growth is undecided";
    }
    leaks->headline = headline_of(leaks, but);
    return leaks->headline && !leaks->doubts.out_of_memory ? SS_OK : ss_fail_nomem(err);
}
