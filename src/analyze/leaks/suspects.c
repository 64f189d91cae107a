/* The sites whose level changes, each with its trend. */
#include "analyze/leaks/inquiry.h"
#include "model/stack.h"

enum {
    THREAD_LAG = 4,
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

static bool find_trend(const ss_inquiry *inquiry, const ss_site_series *site, int *passes_left, ss_trend *trend)
{
    const ss_series *series = &inquiry->series;
    ss_level afterwards = site->afterwards;
    if (!ss_trend_of(&site->levels, series->step_count, afterwards, trend))
        return false;
    /* A thread that is a few steps behind as the run ends has not stopped. */
    if (trend->shape == SS_SHAPE_STOPPED && trend->last_step + trend->period + THREAD_LAG >= series->step_count &&
        ss_vec_last(&site->levels)->step == trend->last_step && is_on_helper_thread(inquiry->process, site->stack))
        return ss_trend_of(&site->levels, trend->last_step + 1, (ss_level){0}, trend);
    bool is_due_again =
        trend->shape == SS_SHAPE_BRIEF && trend->period > 1 && trend->last_step + trend->period == series->step_count;
    if (!is_due_again || inquiry->between_training || series->step_count > LONGEST_RUN_REREAD || (*passes_left)-- <= 0)
        return true;
    ss_series_read_ending(inquiry->process, series, site, &afterwards);
    return ss_trend_of(&site->levels, series->step_count, afterwards, trend);
}

static void find_trends(ss_inquiry *inquiry)
{
    int passes_left = MOST_PASSES;
    SS_VEC_EACH (const ss_site_series, site, &inquiry->series.sites) {
        if (!site->levels.count || ss_vec_last(&site->levels)->step == 0 ||
            ss_leaks_has_site(inquiry->leaks, inquiry->process, site->stack, site->device))
            continue;
        ss_suspect suspect = {.site = site, .frame = ss_stack_user_frame(inquiry->process, site->stack)};
        inquiry->out_of_memory |=
            !find_trend(inquiry, site, &passes_left, &suspect.trend) || !ss_vec_push(&inquiry->suspects, suspect);
    }
}

static int by_line(const void *left, const void *right)
{
    const ss_suspect *a = left;
    const ss_suspect *b = right;
    if (a->site->device != b->site->device)
        return SS_COMPARE(a->site->device, b->site->device);
    return ss_suspect_line(a) != ss_suspect_line(b) ? SS_COMPARE(ss_suspect_line(a), ss_suspect_line(b))
                                                    : SS_COMPARE(a->site, b->site);
}

/* A site that only ever gains blocks, but too seldom or too unevenly to be judged alone. */
static bool is_sparse(const ss_suspect *suspect)
{
    const ss_levels *levels = &suspect->site->levels;
    for (size_t i = 1; i < levels->count; i++)
        if (levels->items[i].blocks <= levels->items[i - 1].blocks)
            return false;
    return suspect->trend.shape != SS_SHAPE_GROWING;
}

/* One line can be reached by many stacks, each of which adds little. Such sites are judged together. */
static void pool_sparse_sites(ss_inquiry *inquiry, ss_suspect *first, const ss_suspect *end)
{
    ss_levels sum = {0};
    for (const ss_suspect *suspect = first; suspect < end; suspect++)
        inquiry->out_of_memory |= is_sparse(suspect) && !ss_levels_add_changes(&sum, &suspect->site->levels);
    ss_levels_total(&sum);
    ss_trend pooled = {0};
    inquiry->out_of_memory |= !ss_trend_of(&sum, inquiry->series.step_count, (ss_level){0}, &pooled);
    ss_vec_release(&sum);
    for (ss_suspect *suspect = first; pooled.shape == SS_SHAPE_GROWING && suspect < end; suspect++) {
        if (!is_sparse(suspect))
            continue;
        int64_t bytes = suspect->trend.most_bytes;
        suspect->trend = pooled;
        suspect->trend.most_bytes = bytes;
        suspect->trend.bytes_per_step *= (double)bytes / (double)pooled.most_bytes;
    }
}

void ss_inquiry_find_suspects(ss_inquiry *inquiry)
{
    find_trends(inquiry);
    ss_vec_sort(&inquiry->suspects, by_line);
    ss_suspect *suspects = inquiry->suspects.items;
    for (size_t first = 0, end = 0; first < inquiry->suspects.count; first = end) {
        while (end < inquiry->suspects.count && ss_suspect_line(&suspects[end]) == ss_suspect_line(&suspects[first]) &&
               suspects[end].site->device == suspects[first].site->device)
            end++;
        if (end - first > 1)
            pool_sparse_sites(inquiry, &suspects[first], &suspects[end]);
    }
}
