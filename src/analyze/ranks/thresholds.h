/* thresholds.h - the numbers behind late ranks and halted jobs. */
#ifndef SS_ANALYZE_RANKS_THRESHOLDS_H
#define SS_ANALYZE_RANKS_THRESHOLDS_H

#include "analyze/threshold.h"

#define SS_LATENESS_THRESHOLDS(X)                                                                                   \
    X(FEWEST_LATE_STEPS, 5, STEPS, "Ranks must have this many steady steps in common. Fewer may be chance.")        \
    X(LEAST_LATENESS, 200000, NS, "Per step. Less is the jitter of waking up.")                                     \
    X(LEAST_MEDIAN_LATENESS, 0.2, SHARE, "Of the median step. Healthy ranks on a shared machine differ by less.")   \
    X(MOST_STEPS, 0.75, SHARE, "It must also be late in this many of the steps, so that it is no stall.")           \
    X(LEAST_USUAL_LATENESS, 0.12, SHARE, "In each of those steps, it must be late by this much of the step.")       \
    X(OFTEN, 0.35, SHARE, "Or it is very late in this many of the steps. Less often is a stall.")                   \
    X(LEAST_TOTAL_LATENESS, 0.3, SHARE, "That rank must be late by this much of the whole run.")                    \
    X(TIMES_LATER, 6, COUNT, "And this many times as late as the next rank. Otherwise the ranks take turns.")       \
    X(LEAST_DEVICE_LATENESS, 0.15, SHARE, "Of a step, when the collectives are kernels and the host sees no wait.") \
    X(LEAST_BLAME, 0.8, SHARE, "That rank must cause this much of all the waiting. Otherwise the ranks take turns.")

#define SS_HALT_THRESHOLDS(X)                                                                                       \
    X(LONG_WAIT, 1000000000, NS, "A shorter wait in a collective may just be where the record ends.")               \
    X(LONG_WAIT_STEPS, 10, STEPS, "The wait must also last this many median steps, since a slow job waits longer.") \
    X(MOST_STEPS_AHEAD, 2, STEPS, "A waiter that is further ahead did not wait. The other record merely ends earlier.")

SS_DECLARE_THRESHOLDS(SS_LATENESS_THRESHOLDS)
SS_DECLARE_THRESHOLDS(SS_HALT_THRESHOLDS)

#endif
