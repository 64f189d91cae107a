/* loose_time.h - "loose time" is the training thread's time between two activities.
 *
 * It counts as `other` at first, and is split when the next activity begins. Stack samples tell how much was a wait for
 * an iterator. Autograd's node numbers tell how much was a forward pass that called no module. */
#ifndef SS_STEPS_LOOSE_TIME_H
#define SS_STEPS_LOOSE_TIME_H

#include <stdbool.h>
#include <stdint.h>

typedef struct ss_sample_count {
    uint32_t fetching, all;
    uint32_t preparing; /* outside any iterator, between the top of the loop and its next pass */
} ss_sample_count;

/* The loose time between two activities. */
typedef struct ss_loose_time {
    int64_t length;
    ss_sample_count samples;
    bool after_forward; /* a forward pass came just before, so this may be the loss */
    bool builds_graph;
    int64_t before_graph; /* the part of `length` before the graph began to grow */
} ss_loose_time;

enum { SS_LOOSE_PLACES = 4, SS_LOOSE_SIZES = 10 };

/* Samples from earlier stretches, by their place in the step and their length. A zeroed one is valid. */
typedef struct ss_fetch_history {
    ss_sample_count seen[SS_LOOSE_PLACES][SS_LOOSE_SIZES];
} ss_fetch_history;

typedef struct ss_loose_parts {
    int64_t fetching, preparing;
} ss_loose_parts;

/* Splits a stretch by its stack samples. Most stretches have few or none, so those of similar earlier stretches count
 * too. */
ss_loose_parts ss_split_loose_time(ss_fetch_history *history, const ss_loose_time *loose, bool before_pass);

#endif
