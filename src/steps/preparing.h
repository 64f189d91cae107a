/* preparing.h - decides whether a loop's time before its forward pass (a slice's `preparing`) is spent making
 * batches. */
#ifndef SS_STEPS_PREPARING_H
#define SS_STEPS_PREPARING_H

#include "base/vec.h"

enum { SS_PREPARING_TIMES_LONGER = 4, SS_PREPARING_JITTER_NS = 1000000 };

/* Sums over a series of steps. */
typedef struct ss_input_totals {
    double fetching, preparing;
    bool has_loader;
} ss_input_totals;

static inline bool ss_loop_makes_batches(ss_input_totals totals)
{
    return !totals.has_loader && totals.fetching * SS_PREPARING_TIMES_LONGER <= totals.preparing;
}

/* Every step needs a batch, so work that only some steps do is something else, such as a checkpoint. `usual` is the
 * least `preparing` of a neighbouring step. `other` is the step's phase of that name. */
static inline int64_t ss_batch_making_time(int64_t preparing, int64_t usual, int64_t other)
{
    int64_t counted = (preparing - SS_PREPARING_JITTER_NS) / SS_PREPARING_TIMES_LONGER > usual ? usual : preparing;
    return SS_MAX(SS_MIN(counted, other), 0);
}

#endif
