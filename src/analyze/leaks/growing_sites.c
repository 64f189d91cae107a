/* The sites whose level changes, each with its trend. */
#include "analyze/leaks/context.h"
#include "model/stack.h"

/* Makes a pass only when no earlier one has read as far as `until`. */
static const ss_site_events *events_until(ss_leak_context *context, ss_time until)
{
    if (context->events || context->own_events.is_whole)
        return context->events ? context->events : &context->own_events;
    ss_event_scan scan = {context->process};
    ss_site_events_release(&context->own_events);
    ss_site_events_subscribe(&scan, context->series.steps, (size_t)context->series.step_count, until,
                             &context->own_events);
    context->out_of_memory |= ss_event_scan_run(&scan, NULL) == SS_ERR_NOMEM; /* damage is among the process's flaws */
    return &context->own_events;
}

static bool is_on_helper_thread(const ss_process *process, ss_stack stack)
{
    const ss_frame *frame = ss_stack_frame(process, stack);
    while (frame && frame->parent)
        frame = ss_stack_frame(process, frame->parent);
    return frame && ss_ends_with(ss_text(process, frame->file), "/threading.py");
}

static bool find_trend(ss_leak_context *context, const ss_site_series *site, int *rises_left, ss_trend *trend)
{
    const ss_memory_series *series = &context->series;
    ss_live_total afterwards = site->afterwards;
    if (!ss_trend_of(&site->levels, series->step_count, afterwards, trend))
        return false;
    /* A thread that is a few steps behind as the run ends has not stopped. */
    if (trend->shape == SS_SHAPE_STOPPED && trend->last_step + trend->period + THREAD_LAG >= series->step_count &&
        ss_vec_last(&site->levels)->step == trend->last_step && is_on_helper_thread(context->process, site->stack))
        return ss_trend_of(&site->levels, trend->last_step + 1, (ss_live_total){0}, trend);
    bool is_due_again =
        trend->shape == SS_SHAPE_BRIEF && trend->period > 1 && trend->last_step + trend->period == series->step_count;
    if (!is_due_again || context->between_training || series->step_count > SS_LONGEST_RUN_WITH_ENDING ||
        (*rises_left)-- <= 0)
        return true;
    ss_live_total ending = ss_site_events_ending(events_until(context, INT64_MAX),
                                                 ss_stack_without_label(context->process, site->stack), site->device);
    return ss_trend_of(&site->levels, series->step_count, ending.bytes > afterwards.bytes ? ending : afterwards, trend);
}

static void find_trends(ss_leak_context *context)
{
    int rises_left = MOST_LATE_RISES;
    SS_VEC_EACH (const ss_site_series, site, &context->series.sites) {
        if (!site->levels.count || ss_vec_last(&site->levels)->step == 0 ||
            ss_leaks_has_site(context->leaks, context->process, site->stack, site->device))
            continue;
        ss_growing_site growing = {.site = site, .frame = ss_stack_user_frame(context->process, site->stack)};
        context->out_of_memory |=
            !find_trend(context, site, &rises_left, &growing.trend) || !ss_vec_push(&context->growing_sites, growing);
    }
}

static int by_line(const ss_growing_site *a, const ss_growing_site *b)
{
    int order = SS_COMPARE(a->site->device, b->site->device);
    return order ? order : SS_COMPARE(ss_line_key(a->frame), ss_line_key(b->frame));
}

static int by_line_and_site(const void *left, const void *right)
{
    const ss_growing_site *a = left;
    const ss_growing_site *b = right;
    return by_line(a, b) ? by_line(a, b) : SS_COMPARE(a->site, b->site);
}

/* A site that only ever gains blocks, but too seldom or too unevenly to be judged alone. */
static bool is_sparse(const ss_growing_site *growing)
{
    const ss_live_totals *levels = &growing->site->levels;
    for (size_t i = 1; i < levels->count; i++)
        if (levels->items[i].blocks <= levels->items[i - 1].blocks)
            return false;
    return growing->trend.shape != SS_SHAPE_GROWING;
}

/* One line can be reached by many stacks, each of which adds little. Such sites are judged together. */
static void pool_sparse_sites(ss_leak_context *context, ss_growing_site *first, const ss_growing_site *end)
{
    ss_live_totals sum = {0};
    for (const ss_growing_site *growing = first; growing < end; growing++)
        context->out_of_memory |= is_sparse(growing) && !ss_live_totals_add_changes(&sum, &growing->site->levels);
    ss_live_totals_total(&sum);
    ss_trend pooled = {0};
    context->out_of_memory |= !ss_trend_of(&sum, context->series.step_count, (ss_live_total){0}, &pooled);
    ss_vec_release(&sum);
    for (ss_growing_site *growing = first; pooled.shape == SS_SHAPE_GROWING && growing < end; growing++) {
        if (!is_sparse(growing))
            continue;
        int64_t bytes = growing->trend.most_bytes;
        growing->trend = pooled;
        growing->trend.most_bytes = bytes;
        growing->trend.bytes_per_step *= (double)bytes / (double)pooled.most_bytes;
    }
}

void ss_leak_find_growing_sites(ss_leak_context *context)
{
    find_trends(context);
    ss_vec_sort(&context->growing_sites, by_line_and_site);
    ss_growing_site *growing_sites = context->growing_sites.items;
    for (size_t first = 0, end = 0; first < context->growing_sites.count; first = end) {
        while (end < context->growing_sites.count && by_line(&growing_sites[end], &growing_sites[first]) == 0)
            end++;
        if (end - first > 1)
            pool_sparse_sites(context, &growing_sites[first], &growing_sites[end]);
    }
}

static int64_t step_of_first_rise(const ss_leak_context *context, const ss_growing_site *growing)
{
    return SS_MIN(growing->trend.first_step + growing->trend.period, context->series.step_count - 1);
}

void ss_leak_find_concatenations(ss_leak_context *context)
{
    /* When only a few steps have operators, any rise that falls in one of them decides. */
    bool is_sampled = context->process->has & SS_HAS_SAMPLED_OPERATORS;
    int64_t last_step = SS_UNKNOWN;
    SS_VEC_EACH (const ss_growing_site, growing, &context->growing_sites)
        if (growing->follows_batch_size)
            last_step = SS_MAX(last_step, is_sampled ? growing->trend.last_step : step_of_first_rise(context, growing));
    if (last_step < 0 || !(is_sampled || context->process->has & SS_HAS_OPERATORS))
        return;
    const ss_site_events *events = events_until(context, context->series.steps[last_step].end);
    SS_VEC_EACH (ss_growing_site, growing, &context->growing_sites) {
        /* Other blocks may come and go on the same line, so the first block of the grown size decides. */
        ss_live_total grown = ss_live_totals_at(&growing->site->levels, step_of_first_rise(context, growing));
        growing->is_concatenated =
            growing->follows_batch_size &&
            ss_site_events_concatenated(events, ss_stack_without_label(context->process, growing->site->stack),
                                        grown.bytes / SS_MAX(grown.blocks, 1), is_sampled);
    }
}
