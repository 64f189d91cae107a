/* thresholds.h - the numbers behind steady steps, the time by line, waits for input, stalls and small operators. */
#ifndef SS_ANALYZE_TIME_THRESHOLDS_H
#define SS_ANALYZE_TIME_THRESHOLDS_H

#include "analyze/threshold.h"

#define SS_STEADY_STEP_THRESHOLDS(X)                                                                                  \
    X(COMPILING_STEPS, 4, STEPS, "Compiling in these first steps is warm-up. Later it is a recompilation.")           \
    X(WARM_UP_EXCESS, 1.3, RATIO, "An early step is warm-up while it is this much slower than the next ones.")        \
    X(COMPARED_STEPS, 9, STEPS, "The median of this many next steps is used, so that a stall among them is ignored.") \
    X(RUN_PER_SLOW_START, 4, COUNT, "Such warm-up ends by one part in this many of the run, so steady steps remain.") \
    X(STEP_PER_STUB, 10, COUNT, "A trace's last step, with no pass and this many times shorter, is the profiler's.")

#define SS_TIME_BY_LINE_THRESHOLDS(X)                                                                               \
    X(LONGEST_GUESS_NS, 2000000, NS, "A longer gap with no sample is not charged to the operator that follows it.") \
    X(FEWEST_FETCH_SAMPLES, 5, COUNT, "With fewer samples inside fetches, they do not share out a fetch's time.")   \
    X(LONGEST_SAMPLE_NS, 100000000, NS, "One sample stands for at most this long, since the sampler may have paused.")

#define SS_INPUT_WAIT_THRESHOLDS(X)                                                                                 \
    X(WAIT_SHARE, 0.3, SHARE, "Of the median step. A healthy loader without workers can take a good part of that.") \
    X(SHORTEST_WAIT, 200000, NS, "Per step. Less is the cost of calling the iterator.")                             \
    X(WAIT_PARTS, 3, COUNT,                                                                                         \
      "Workers deliver in bursts, so a wait in all but one of this many parts of the run counts too.")              \
    X(SURE_WAIT_SHARE, 0.5, SHARE, "A part that waits for this much counts even if the thread often had no core.")

#define SS_STALL_THRESHOLDS(X)                                                                                        \
    X(NEIGHBOURS, 10, STEPS, "A step is compared with this many on each side, so that drift is no stall.")            \
    X(USUAL_QUANTILE, 0.35, SHARE,                                                                                    \
      "Their usual time is this quantile. It is under the median, so every other step may stall.")                    \
    X(SHORTEST_STALL, 3000000, NS, "A step that loses less may only have been interrupted.")                          \
    X(LEAST_LOSS, 0.5, RATIO, "A stall between the passes loses this much of a usual step.")                          \
    X(BETWEEN_PASSES_SHARE, 0.5, SHARE, "A stall is between the passes when this much of its loss is.")               \
    X(LEAST_LOSS_IN_PASS, 2, RATIO, "A stall inside a pass loses this many usual steps. A busy machine causes less.") \
    X(LARGER_INPUT, 1.2, RATIO, "An input this much larger than usual explains a slow pass.")                         \
    X(SMALLEST_STALL_SHARE, 0.125, SHARE, "Of the second largest stall. Smaller ones would hide the rhythm.")         \
    X(RHYTHM_CANDIDATES, 16, COUNT, "The distances between this many first stalls are tried as the period.")          \
    X(RHYTHM_SHARE, 2.0 / 3, SHARE, "Of the lost time, in stalls that keep the period. The rest may be strays.")      \
    X(RHYTHM_COVERAGE, 0.5, SHARE, "This many of the run's periods must have a stall, or it is no rhythm.")           \
    X(SHORTER_RHYTHM, 0.8, SHARE, "A period of 5 replaces one of 10 if it explains this much of the same time.")

#define SS_SMALL_OPERATOR_THRESHOLDS(X)                                                                         \
    X(SS_SMALL_OPERATOR_NS, 30000, NS, "An outermost operator is small up to this, with the Python before it.") \
    X(SS_SMALL_PART_NS, 3500, NS, "Or up to this for each operator inside it, as a recurrent cell has many.")

SS_DECLARE_THRESHOLDS(SS_STEADY_STEP_THRESHOLDS)
SS_DECLARE_THRESHOLDS(SS_TIME_BY_LINE_THRESHOLDS)
SS_DECLARE_THRESHOLDS(SS_INPUT_WAIT_THRESHOLDS)
SS_DECLARE_THRESHOLDS(SS_STALL_THRESHOLDS)
SS_DECLARE_THRESHOLDS(SS_SMALL_OPERATOR_THRESHOLDS)

#endif
