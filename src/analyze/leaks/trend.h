/* trend.h - the shape of one series of levels.
 *
 * It is judged by its floor: at each step, the least that it ever holds from then on, which is what survives. A
 * sawtooth has a flat floor however its teeth tilt a fitted line; a leak's floor keeps rising. */
#ifndef SS_ANALYZE_LEAKS_TREND_H
#define SS_ANALYZE_LEAKS_TREND_H

#include "analyze/leaks/series.h"
#include "analyze/leaks/thresholds.h"

typedef enum ss_shape {
    SS_SHAPE_LEVEL,
    SS_SHAPE_GROWING,
    SS_SHAPE_BRIEF,   /* growing, but for too few steps or too unevenly to be sure */
    SS_SHAPE_SLOWING, /* as a cache does that is filling up */
    SS_SHAPE_STOPPED,
    SS_SHAPE_SAWTOOTH,
    SS_SHAPE_VARYING /* the same blocks in changing sizes, which drift upward */
} ss_shape;

typedef struct ss_trend {
    ss_shape shape;
    bool piles_up; /* its blocks grow in number, not just in size */
    int64_t first_step, last_step;
    int64_t period; /* steps from one rise to the next, or the length of a tooth */
    int64_t most_bytes;
    double bytes_per_step; /* within the window */
    double late_share;     /* what the window's later half added, against its earlier half; 1 when the pace is exact */
} ss_trend;

/* `afterwards` is a level seen after the last step, or zero. False when memory runs out. */
bool ss_trend_of(const ss_live_totals *levels, int64_t step_count, ss_live_total afterwards, ss_trend *out);

#endif
