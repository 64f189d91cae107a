/* The sites whose level changes, each with its trend. */
#include "analyze/leaks/context.h"
#include "model/stack.h"

enum {
    MOST_PASSES = 4, /* over the events, for a rise that is due just after the last step */
    LONGEST_RUN_REREAD = 1000
};

static bool is_on_helper_thread(const ss_process *process, ss_stack stack)
{
    const ss_frame *frame = ss_stack_frame(process, stack);
    while (frame && frame->parent)
        frame = ss_stack_frame(process, frame->parent);
    return frame && ss_ends_with(ss_text(process, frame->file), "/threading.py");
}

static bool find_trend(const ss_leak_context *context, const ss_site_series *site, int *passes_left, ss_trend *trend)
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
    if (!is_due_again || context->between_training || series->step_count > LONGEST_RUN_REREAD || (*passes_left)-- <= 0)
        return true;
    ss_memory_series_read_ending(context->process, series, site, &afterwards);
    return ss_trend_of(&site->levels, series->step_count, afterwards, trend);
}

static void find_trends(ss_leak_context *context)
{
    int passes_left = MOST_PASSES;
    SS_VEC_EACH (const ss_site_series, site, &context->series.sites) {
        if (!site->levels.count || ss_vec_last(&site->levels)->step == 0 ||
            ss_leaks_has_site(context->leaks, context->process, site->stack, site->device))
            continue;
        ss_growing_site growing = {.site = site, .frame = ss_stack_user_frame(context->process, site->stack)};
        context->out_of_memory |=
            !find_trend(context, site, &passes_left, &growing.trend) || !ss_vec_push(&context->growing_sites, growing);
    }
}

static int by_line(const void *left, const void *right)
{
    const ss_growing_site *a = left;
    const ss_growing_site *b = right;
    if (a->site->device != b->site->device)
        return SS_COMPARE(a->site->device, b->site->device);
    return ss_growing_site_line(a) != ss_growing_site_line(b)
               ? SS_COMPARE(ss_growing_site_line(a), ss_growing_site_line(b))
               : SS_COMPARE(a->site, b->site);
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
    ss_vec_sort(&context->growing_sites, by_line);
    ss_growing_site *growing_sites = context->growing_sites.items;
    for (size_t first = 0, end = 0; first < context->growing_sites.count; first = end) {
        while (end < context->growing_sites.count &&
               ss_growing_site_line(&growing_sites[end]) == ss_growing_site_line(&growing_sites[first]) &&
               growing_sites[end].site->device == growing_sites[first].site->device)
            end++;
        if (end - first > 1)
            pool_sparse_sites(context, &growing_sites[first], &growing_sites[end]);
    }
}
