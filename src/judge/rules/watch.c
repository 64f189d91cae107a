#include "judge/rule.h"

enum { WATCHES_SHOWN = 4 };

static const char *describe(ss_rule_context *context, const ss_watch *watch)
{
    ss_buffer text = {0};
    ss_watch_describe(watch, ss_watch_main_change(watch), &text);
    return ss_take_text(context, &text);
}

/* A NaN spreads, so the earliest is the finding and the rest are its evidence. */
static void check(ss_rule_context *context)
{
    const ss_watches *watches = &context->results->watches;
    const ss_watch *first = watches->items;
    if (!watches->count || !first->changes.count)
        return;
    const ss_watch_change *change = ss_watch_main_change(first);
    ss_add_finding(context, describe(context, first))->rank = first->process->rank;
    ss_locate(context, first->process, change->stack);
    const char *place = ss_place(context, first->process, change->stack);
    if (place)
        ss_explain(context, "%s %s%s%s", change->operator_name ? "at" : "first seen at", place,
                   change->inside ? ", inside " : "", change->inside ? change->inside : "");
    ss_buffer values = {0};
    ss_watch_describe_values(first, change, &values);
    const char *held = ss_take_text(context, &values);
    if (held)
        ss_explain(context, "%.*s then held %s", first->kind_length, first->kind, held);
    const ss_watch *end = first + SS_MIN(watches->count, (size_t)WATCHES_SHOWN);
    for (const ss_watch *other = first + 1; other < end && other->changes.count; other++) {
        int rank = other->process->rank;
        ss_explain(context, "also: %s%s", describe(context, other),
                   rank == first->process->rank ? "" : ss_say(context, " on rank %d", rank));
    }
    ss_explain(context, "`stepscope watch` shows the stack and every watch");
}

const ss_rule ss_watch_rule = {
    .kind = "watch",
    .when = "A [watched](watch.md) tensor got NaN or Inf, or failing that was changed. Only the earliest is a finding. "
            "The line is the operator's.",
    .urgency = SS_URGENCY_WATCH,
    .view = "Timeline",
    .scope = SS_WHOLE_RECORD,
    .needs = SS_FACT_WATCHES,
    .check = check,
};
