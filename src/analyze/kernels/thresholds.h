/* thresholds.h - the numbers behind the causes of a device's idle time. */
#ifndef SS_ANALYZE_KERNELS_THRESHOLDS_H
#define SS_ANALYZE_KERNELS_THRESHOLDS_H

#include "analyze/threshold.h"

#define SS_IDLE_THRESHOLDS(X)                                                                            \
    X(LAUNCH_GAP, 1000000, NS, "A host that pauses for longer is doing something other than launching.") \
    X(SS_LONG_DELAY_NS, 100000, NS, "Work that starts this long after its launch was held up by the device.")

SS_DECLARE_THRESHOLDS(SS_IDLE_THRESHOLDS)

#endif
