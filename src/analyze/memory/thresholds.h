/* thresholds.h - the numbers behind the reasons why memory ran out. */
#ifndef SS_ANALYZE_MEMORY_THRESHOLDS_H
#define SS_ANALYZE_MEMORY_THRESHOLDS_H

#include "analyze/threshold.h"

#define SS_EXHAUSTION_THRESHOLDS(X)                                                                                  \
    X(NEARLY_FULL, 0.9, SHARE, "A process that is killed with this much of its memory in tensors probably ran out.") \
    X(LEAST_LEAKED_SHARE, 0.1, SHARE,                                                                                \
      "A leak with more of the memory is blamed, if the request would fit without it.")                              \
    X(STATES_PER_PARAMETER, 2, RATIO, "The optimizer state to expect when no step was completed, as Adam keeps.")    \
    X(INPUTS_PER_BATCH, 2, RATIO, "Inputs beyond a batch and its targets are a data set that is kept in memory.")

SS_DECLARE_THRESHOLDS(SS_EXHAUSTION_THRESHOLDS)

#endif
