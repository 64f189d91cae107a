#include "analyze/leaks/trend.h"

typedef struct moves {
    const ss_live_totals *levels;
    bool by_blocks;
    ss_live_totals rises; /* of the floor: when, and to what */
    int64_t end;          /* the floor is known before this step; what came later may yet be given back */
    int64_t patience;     /* the longest that anything was held and then given back */
    int64_t falls, climbs, longest_climb;
    ss_live_total climb_foot, climb_top; /* of the longest climb that ended in a fall */
} moves;

typedef struct spacing {
    int64_t least, most;
} spacing;

static int64_t height(const moves *seen, ss_live_total level)
{
    return seen->by_blocks ? level.blocks : level.bytes;
}

static void count_moves(moves *seen)
{
    ss_live_total before = {0};
    ss_live_total foot = {0};
    int64_t climb = 0;
    SS_VEC_EACH (const ss_live_total, level, seen->levels) {
        if (height(seen, *level) > height(seen, before)) {
            seen->climbs++;
            foot = climb++ ? foot : *level;
        } else if (height(seen, *level) < height(seen, before)) {
            seen->falls++;
            if (climb > seen->longest_climb) {
                seen->longest_climb = climb;
                seen->climb_foot = foot;
                seen->climb_top = before;
            }
            climb = 0;
        }
        before = *level;
    }
}

/* The rises are a stack: a level pops every earlier one that it undercuts. */
static bool find_floor(moves *seen, int64_t step_count)
{
    ss_live_totals *rises = &seen->rises;
    SS_VEC_EACH (const ss_live_total, level, seen->levels) {
        ss_live_total rise = *level;
        while (rises->count && height(seen, *ss_vec_last(rises)) > height(seen, *level))
            rise.step = rises->items[--rises->count].step;
        seen->patience = SS_MAX(seen->patience, level->step - rise.step);
        if (height(seen, rise) > (rises->count ? height(seen, *ss_vec_last(rises)) : 0) && !ss_vec_push(rises, rise))
            return false;
    }
    seen->end = step_count - seen->patience;
    while (rises->count && ss_vec_last(rises)->step >= seen->end)
        rises->count--;
    return true;
}

static bool is_even(spacing gaps)
{
    return (double)(gaps.most - gaps.least) <= EVEN_SPREAD * (double)gaps.least;
}

static spacing spacing_of(const ss_live_total *rises, size_t count)
{
    spacing gaps = {count > 1 ? INT64_MAX : 0, 0};
    for (size_t i = 1; i < count; i++) {
        gaps.least = SS_MIN(gaps.least, rises[i].step - rises[i - 1].step);
        gaps.most = SS_MAX(gaps.most, rises[i].step - rises[i - 1].step);
    }
    return gaps;
}

/* How many rises at the start are the site's ordinary working set and no part of the growth. */
static size_t count_settling(const ss_live_totals *rises)
{
    for (size_t skipped = 0; skipped <= MOST_SETTLING && skipped + FEWEST_RISES <= rises->count; skipped++) {
        bool leaves_enough =
            rises->count - skipped >= FEWEST_UNEVEN_RISES || !skipped || rises->items[skipped - 1].step < MOST_SETTLING;
        if (leaves_enough && is_even(spacing_of(rises->items + skipped, rises->count - skipped)))
            return skipped;
    }
    for (size_t skipped = MOST_SETTLING; skipped > 0; skipped--) {
        if (rises->count < skipped + FEWEST_UNEVEN_RISES)
            continue;
        int64_t pause = rises->items[skipped].step - rises->items[skipped - 1].step;
        if ((double)pause > LONG_PAUSE * (double)spacing_of(rises->items + skipped, rises->count - skipped).most)
            return skipped;
    }
    return 0;
}

static double late_share(const moves *seen, int64_t first_step)
{
    int64_t half = (seen->end - 1 - first_step) / 2;
    int64_t start = height(seen, ss_live_totals_at(&seen->rises, first_step));
    int64_t early = height(seen, ss_live_totals_at(&seen->rises, first_step + half)) - start;
    int64_t late = height(seen, *ss_vec_last(&seen->rises)) - start - early;
    return early > 0 ? (double)late / (double)early : 1;
}

static int64_t gain(const moves *seen, int64_t step, int64_t period)
{
    return height(seen, ss_live_totals_at(seen->levels, step)) -
           height(seen, ss_live_totals_at(seen->levels, step - period));
}

/* A loop that has settled gains the same in each of its periods. Where one is found, it gives the rate, free of a
 * buffer that was filling at first and of where in a period the run stopped. */
static void find_exact_pace(const moves *seen, int64_t step_count, ss_trend *trend)
{
    int64_t last = step_count - 1;
    int64_t window = last - trend->first_step;
    for (int64_t period = 1; period <= SS_MIN(window / FEWEST_RISES, LONGEST_PERIOD); period++) {
        int64_t each = gain(seen, last, period);
        int64_t span = period;
        while (each > 0 && span < window && gain(seen, last - (span + 1 - period), period) == each)
            span++;
        if (span < SS_MAX(SS_MAX(FEWEST_RISES * SS_MAX(period, seen->patience), window / WINDOW_PER_EXACT_RATE),
                          SS_FEWEST_STEPS))
            continue;
        span -= span % period;
        int64_t bytes =
            ss_live_totals_at(seen->levels, last).bytes - ss_live_totals_at(seen->levels, last - span).bytes;
        trend->shape = SS_SHAPE_GROWING;
        trend->bytes_per_step = (double)bytes / (double)span;
        trend->late_share = 1;
        return;
    }
}

static ss_shape shape_of_rises(const moves *seen, const ss_live_total *rises, size_t count, int64_t step_count)
{
    spacing gaps = spacing_of(rises, count);
    bool even = is_even(gaps);
    int64_t window = rises[count - 1].step - rises[0].step;
    int64_t quiet = seen->end - 1 - rises[count - 1].step;
    if ((double)quiet > (even ? 1 : LONG_PAUSE) * (double)gaps.most)
        return SS_SHAPE_STOPPED;
    if (count < (even ? FEWEST_RISES : FEWEST_UNEVEN_RISES) || window < SHORTEST_WINDOW ||
        window < SS_MIN(step_count / RUN_PER_WINDOW, CONVINCING_WINDOW) || window < seen->patience)
        return SS_SHAPE_BRIEF;
    return !even && late_share(seen, rises[0].step) < SLOWING_SHARE ? SS_SHAPE_SLOWING : SS_SHAPE_GROWING;
}

static void set_window(ss_trend *trend, ss_live_total from, ss_live_total to)
{
    trend->first_step = from.step;
    trend->last_step = to.step;
    trend->bytes_per_step = to.step > from.step ? (double)(to.bytes - from.bytes) / (double)(to.step - from.step) : 0;
}

/* What is kept once an epoch is kept for the last time after the last step. */
static bool add_final_rise(moves *seen, ss_live_total afterwards)
{
    ss_live_totals *rises = &seen->rises;
    if (seen->falls || rises->count < 2 || rises->count > FEWEST_RISES)
        return true;
    ss_live_total last = *ss_vec_last(rises);
    ss_live_total before = rises->items[rises->count - 2];
    ss_live_total next = {2 * last.step - before.step, 2 * last.bytes - before.bytes, 2 * last.blocks - before.blocks};
    bool due = next.step == seen->end && before.step > 1;
    return !due || height(seen, afterwards) < height(seen, next) || ss_vec_push(rises, next);
}

static void judge(const moves *seen, int64_t step_count, ss_trend *out)
{
    size_t skipped = count_settling(&seen->rises);
    size_t count = seen->rises.count - skipped;
    if (count >= 2) {
        const ss_live_total *rises = seen->rises.items + skipped;
        out->shape = shape_of_rises(seen, rises, count, step_count);
        set_window(out, rises[0], rises[count - 1]);
        out->period = (out->last_step - out->first_step + ((int64_t)count - 1) / 2) / ((int64_t)count - 1);
        out->late_share = late_share(seen, rises[0].step);
    }
    if (out->shape == SS_SHAPE_GROWING || out->shape == SS_SHAPE_SLOWING) {
        find_exact_pace(seen, step_count, out);
    }
    /* A block that is rebuilt to hold more never shrinks; one that follows the batch does. */
    bool follows_batch = !seen->by_blocks && (double)seen->falls > VARYING_FALLS * (double)seen->climbs;
    if (follows_batch) {
        out->shape = count >= FEWEST_RISES ? SS_SHAPE_VARYING : SS_SHAPE_LEVEL;
    } else if (out->shape != SS_SHAPE_GROWING && seen->longest_climb >= SHORTEST_TOOTH &&
               (count < FEWEST_RISES || (out->shape == SS_SHAPE_BRIEF && out->period == 1))) {
        out->shape = SS_SHAPE_SAWTOOTH;
        out->period = seen->patience + 1;
        set_window(out, seen->climb_foot, seen->climb_top);
    }
}

static bool trend_by(const ss_live_totals *levels, bool by_blocks, int64_t step_count, ss_live_total afterwards,
                     ss_trend *out)
{
    moves seen = {.levels = levels, .by_blocks = by_blocks};
    *out = (ss_trend){.piles_up = by_blocks};
    count_moves(&seen);
    bool fits = find_floor(&seen, step_count) && add_final_rise(&seen, afterwards);
    if (fits)
        judge(&seen, step_count, out);
    ss_vec_release(&seen.rises);
    /* A variable that still holds the last step's tensor doubles a site once, which is no news. */
    if (out->bytes_per_step <= 0 || (out->shape == SS_SHAPE_STOPPED && out->last_step == 1))
        out->shape = SS_SHAPE_LEVEL;
    out->last_step = SS_MIN(out->last_step, step_count - 1);
    return fits;
}

bool ss_trend_of(const ss_live_totals *levels, int64_t step_count, ss_live_total afterwards, ss_trend *out)
{
    /* Counting blocks is blind to their changing sizes, so it goes first. */
    ss_trend by_bytes;
    if (!trend_by(levels, true, step_count, afterwards, out) ||
        !trend_by(levels, false, step_count, afterwards, &by_bytes))
        return false;
    if (out->shape == SS_SHAPE_LEVEL ||
        (out->shape != SS_SHAPE_GROWING && by_bytes.shape == SS_SHAPE_GROWING && out->shape != SS_SHAPE_SLOWING))
        *out = by_bytes;
    SS_VEC_EACH (const ss_live_total, level, levels)
        out->most_bytes = SS_MAX(out->most_bytes, level->bytes);
    return true;
}
