/* From the shape of each site's series, and from what holds its blocks, to a verdict. */
#include "analyze/leaks/context.h"
#include "base/units.h"

enum {
    WARM_UP_STEPS = 4,
    UNCOLLECTED_STEPS = 100 /* with the collector off, garbage that has waited this long is a leak */
};

static void rule(ss_growing_site *growing, ss_verdict verdict, const char *reason)
{
    growing->verdict = verdict;
    growing->reason = reason;
}

static ss_verdict judge_limit(ss_leak_context *context, const ss_holder_snapshot *snapshot, ss_device device,
                              double bytes_per_step, const char **reason)
{
    const ss_holder *holder = &snapshot->holder;
    if (holder->limit == SS_COMPUTED_LIMIT) {
        *reason = "it is still filling, and seems meant to stop at a length that the program computes";
        return SS_VERDICT_UNDECIDED;
    }
    double full = (double)snapshot->note->value / (double)SS_MAX(holder->items, 1) * (double)holder->limit;
    int64_t steps_left = ss_leak_steps_left(context, device, bytes_per_step);
    bool fits = steps_left == SS_UNKNOWN || full - (double)snapshot->note->value < (double)steps_left * bytes_per_step;
    bool guessed = holder->flags & SS_HOLDER_LIMIT_GUESSED;
    *reason = ss_leak_say(context, "it is still filling, and %s at %s items, about %s%s",
                          guessed ? "seems meant to stop" : "stops", ss_format_count(holder->limit).text,
                          ss_format_bytes(full).text, fits ? "" : ", which will not fit");
    if (!fits)
        return SS_VERDICT_LEAK;
    return guessed ? SS_VERDICT_UNDECIDED : SS_VERDICT_BOUNDED;
}

ss_verdict ss_leak_judge_holder(ss_leak_context *context, const ss_holder_snapshot *snapshot, ss_device device,
                                double bytes_per_step, const char **reason)
{
    const ss_holder *holder = &snapshot->holder;
    *reason = "what it keeps is never given back";
    if (!snapshot->note)
        return SS_VERDICT_LEAK;
    if (holder->flags & SS_HOLDER_GARBAGE && holder->flags & SS_HOLDER_IN_PART) {
        *reason = "some of it waits for the garbage collector, and the heap was too large to search for the rest";
        return SS_VERDICT_UNDECIDED;
    }
    if (holder->flags & SS_HOLDER_GARBAGE) {
        bool off = holder->flags & SS_HOLDER_COLLECTOR_OFF;
        *reason = off ? "it waits for the garbage collector, which is disabled" : "it waits for the garbage collector";
        return off && context->series.step_count >= UNCOLLECTED_STEPS ? SS_VERDICT_LEAK : SS_VERDICT_GARBAGE;
    }
    if (holder->flags & SS_HOLDER_PER_PARAMETER && !(holder->flags & SS_HOLDER_GRAPH)) {
        *reason = "more parameters are being trained, and each has one gradient and one optimizer state";
        return SS_VERDICT_BOUNDED;
    }
    /* A container that is full, or has outgrown its limit, does not explain growth. */
    double items_now = (double)holder->items * (double)context->series.step_count / (double)(snapshot->step + 1);
    if (holder->items < holder->limit && items_now < 2 * (double)holder->limit)
        return judge_limit(context, snapshot, device, bytes_per_step, reason);
    return SS_VERDICT_LEAK;
}

/* Whether the batches grew about as fast as the site did, as under a curriculum. */
static bool follows_batch_size(const ss_leak_context *context, const ss_growing_site *growing)
{
    const ss_trend *trend = &growing->trend;
    int64_t middle = (trend->first_step + trend->last_step) / 2;
    const ss_step *steps = context->series.steps;
    double first = (double)steps[trend->first_step].input_bytes;
    double between = (double)steps[middle].input_bytes;
    double last = (double)steps[trend->last_step].input_bytes;
    if (trend->piles_up || first <= 0 || between <= first || last <= between)
        return false;
    double site_growth = (double)ss_live_totals_at(&growing->site->levels, trend->last_step).bytes /
                         (double)SS_MAX(ss_live_totals_at(&growing->site->levels, trend->first_step).bytes, 1);
    return site_growth <= 1.1 * (last / first) * (last / first); /* attention is quadratic */
}

/* A container that is full explains the growth that filled it, an item at a time, as a few best checkpoints do. */
static bool has_just_filled(const ss_growing_site *growing)
{
    const ss_holder *holder = &growing->snapshot.holder;
    const ss_trend *trend = &growing->trend;
    double item = trend->bytes_per_step * (double)trend->period;
    return holder->limit && holder->items == holder->limit && trend->piles_up && !(holder->flags & SS_HOLDER_GRAPH) &&
           (double)trend->most_bytes <= item * (double)(holder->limit + 1);
}

/* What a bounded container gains beside the holder, while it fills, is no part of the leak. */
static void keep_holders_share(ss_growing_site *growing)
{
    const ss_holder_snapshot *snapshot = &growing->snapshot;
    ss_trend *trend = &growing->trend;
    static const double NEARLY_ALL = 0.9; /* the newest block is often in neither yet */
    double share = (double)snapshot->holder.share / (double)SS_MAX(snapshot->note ? snapshot->note->value : 0, 1);
    if (share <= 0 || share >= NEARLY_ALL || snapshot->step <= trend->first_step)
        return;
    const ss_live_totals *levels = &growing->site->levels;
    double gained =
        (double)(ss_live_totals_at(levels, snapshot->step).bytes - ss_live_totals_at(levels, trend->first_step).bytes);
    double rate = share * gained / (double)(snapshot->step - trend->first_step);
    if (rate > 0)
        trend->bytes_per_step = SS_MIN(trend->bytes_per_step, rate);
}

static void judge_growing(ss_leak_context *context, ss_growing_site *growing, bool parameters_pile_up)
{
    /* The model's size is no bound if the model grows, or if one gradient does, as a sparse one that is never zeroed.
     */
    int64_t *flags = &growing->snapshot.holder.flags;
    if (*flags & SS_HOLDER_PER_PARAMETER && (!growing->trend.piles_up || parameters_pile_up))
        *flags &= ~SS_HOLDER_PER_PARAMETER;
    if (growing->snapshot.holder.limit == SS_COMPUTED_LIMIT && !growing->trend.piles_up)
        growing->snapshot.holder.limit = 0; /* no length bounds the size of an item */
    growing->verdict = ss_leak_judge_holder(context, &growing->snapshot, growing->site->device,
                                            growing->trend.bytes_per_step, &growing->reason);
    if (growing->verdict != SS_VERDICT_LEAK)
        return;
    keep_holders_share(growing);
    bool in_graph = growing->snapshot.note && growing->snapshot.holder.flags & SS_HOLDER_GRAPH;
    if (context->series.step_count < SS_FEWEST_STEPS)
        rule(growing, SS_VERDICT_UNDECIDED, "the run was too short to tell");
    else if (has_just_filled(growing))
        rule(growing, *flags & SS_HOLDER_LIMIT_GUESSED ? SS_VERDICT_UNDECIDED : SS_VERDICT_BOUNDED,
             ss_leak_say(context, "it has just reached its limit of %s items",
                         ss_format_count(growing->snapshot.holder.limit).text));
    else if (growing->follows_batch_size && !growing->is_concatenated) /* else it makes the batches grow */
        rule(growing, SS_VERDICT_UNDECIDED, "it grows as the batches do, and will stop if they do");
    else if (context->between_training && !in_graph)
        rule(growing, SS_VERDICT_UNDECIDED, "it grows during evaluation, and may be only that pass's results");
    else if (!growing->trend.piles_up)
        growing->reason = "a block keeps being replaced by a larger one";
}

static void judge_stopped(ss_leak_context *context, ss_growing_site *growing)
{
    int64_t last = growing->trend.last_step;
    rule(growing, last < WARM_UP_STEPS ? SS_VERDICT_WARM_UP : SS_VERDICT_BOUNDED,
         ss_leak_say(context, "it has not grown in the %s steps since",
                     ss_format_count(context->series.step_count - 1 - last).text));
}

/* A cache has keys, and misses ever less often even if it does in every step. A list that gains items at random can
 * slow down a good deal by chance. */
static void reconsider_slowing(ss_growing_site *growing)
{
    static const double LEAST_SHARE_BY_CHANCE = 0.3;
    ss_trend *trend = &growing->trend;
    if (!growing->snapshot.holder.items || !trend->piles_up ||
        (trend->shape != SS_SHAPE_GROWING && trend->shape != SS_SHAPE_SLOWING))
        return;
    if (growing->snapshot.holder.flags & SS_HOLDER_KEYED)
        trend->shape = trend->period == 1 && trend->late_share < SS_SLOWING_SHARE ? SS_SHAPE_SLOWING : trend->shape;
    else if (trend->late_share >= LEAST_SHARE_BY_CHANCE)
        trend->shape = SS_SHAPE_GROWING;
}

static void judge(ss_leak_context *context, ss_growing_site *growing, bool parameters_pile_up)
{
    const ss_trend *trend = &growing->trend;
    bool garbage = growing->snapshot.note && growing->snapshot.holder.flags & SS_HOLDER_GARBAGE;
    if (trend->shape == SS_SHAPE_GROWING)
        judge_growing(context, growing, parameters_pile_up);
    else if (trend->shape == SS_SHAPE_STOPPED)
        judge_stopped(context, growing);
    else if (trend->shape == SS_SHAPE_VARYING)
        rule(growing, SS_VERDICT_BOUNDED, "its size varies from step to step, and nothing piles up");
    else if (trend->shape == SS_SHAPE_SAWTOOTH)
        rule(growing, garbage ? SS_VERDICT_GARBAGE : SS_VERDICT_SAWTOOTH,
             ss_leak_say(context, "%s within %s steps", garbage ? "the garbage collector frees it" : "it is given back",
                         ss_format_count(trend->period).text));
    else if (garbage)
        rule(growing, SS_VERDICT_GARBAGE, "it waits for the garbage collector");
    else if (trend->shape == SS_SHAPE_SLOWING)
        rule(growing, SS_VERDICT_UNDECIDED, "it grows ever more slowly, like a cache that is filling up");
    else
        rule(growing, SS_VERDICT_UNDECIDED, "it has grown too few times to tell; record more steps");
}

/* A line that has added too seldom to be judged alone is part of the leak whose holder it feeds. */
static void join_known_leaks(ss_leak_context *context)
{
    ss_map leaks = {0}; /* indexes by holder */
    for (size_t i = 0; i < context->growing_sites.count; i++) {
        const ss_growing_site *leak = &context->growing_sites.items[i];
        if (leak->verdict != SS_VERDICT_LEAK || !leak->snapshot.note)
            continue;
        uint64_t *index = ss_map_put(&leaks, ss_growing_site_holder(leak));
        context->out_of_memory |= !index;
        if (index)
            *index = i;
    }
    SS_VEC_EACH (ss_growing_site, brief, &context->growing_sites) {
        if (brief->trend.shape != SS_SHAPE_BRIEF || brief->verdict != SS_VERDICT_UNDECIDED || !brief->snapshot.note)
            continue;
        const uint64_t *index = ss_map_get(&leaks, ss_growing_site_holder(brief));
        if (index)
            rule(brief, SS_VERDICT_LEAK, context->growing_sites.items[*index].reason);
    }
    ss_map_release(&leaks);
}

void ss_leak_judge_growing_sites(ss_leak_context *context)
{
    bool parameters_pile_up = false;
    double nodes_per_step;
    ss_holder_snapshot graph = ss_leak_growing_holder(context, SS_NOTE_GRAPH_HOLDER, &nodes_per_step);
    SS_VEC_EACH (ss_growing_site, growing, &context->growing_sites) {
        if (growing->trend.shape == SS_SHAPE_LEVEL)
            continue;
        growing->snapshot = ss_leak_site_holder(context, growing->site->stack);
        if (!growing->snapshot.note && graph.holder.flags & SS_HOLDER_SAVED_UNSEEN &&
            growing->trend.shape == SS_SHAPE_GROWING && growing->trend.piles_up)
            growing->snapshot = graph;
        reconsider_slowing(growing);
        bool grows = growing->trend.shape == SS_SHAPE_GROWING;
        growing->follows_batch_size = grows && follows_batch_size(context, growing);
        parameters_pile_up |= grows && growing->snapshot.holder.flags & SS_HOLDER_TRAINABLE;
    }
    ss_leak_find_concatenations(context);
    SS_VEC_EACH (ss_growing_site, growing, &context->growing_sites) {
        if (growing->trend.shape == SS_SHAPE_LEVEL)
            continue;
        judge(context, growing, parameters_pile_up);
    }
    ss_leak_excuse_refills(context);
    join_known_leaks(context);
}
