/* what_if.h - the peak that a device would have had, were some blocks absent for stretches of their lives.
 *
 * Whether a stretch counts is known only as it ends, and yet this takes one pass, with memory only for the stretches
 * that are open. Zeroed structs are valid and empty. */
#ifndef SS_ANALYZE_MEMORY_WHAT_IF_H
#define SS_ANALYZE_MEMORY_WHAT_IF_H

#include "base/vec.h"

#include <stdint.h>

typedef uint32_t ss_absence; /* a stretch that is open; 0 for none */

/* The device's live bytes over time, shared by all its what-ifs. */
typedef struct ss_high_marks {
    SS_VEC(struct ss_high_mark) highs; /* those that nothing later has reached */
    SS_VEC(struct ss_open_stretch) stretches;
    ss_absence unused;
    uint64_t count;
    bool out_of_memory;
} ss_high_marks;

typedef struct ss_what_if {
    int64_t settled; /* the peak before the oldest open stretch */
    int64_t removed; /* by all the open stretches' `removed` together */
    uint64_t seen;   /* levels so far */
    ss_absence newest;
} ss_what_if;

/* Call it whenever the total rises, and whenever a block comes back from an absence. */
void ss_high_marks_add(ss_high_marks *levels, int64_t bytes);
int64_t ss_high_marks_peak(const ss_high_marks *levels);
void ss_high_marks_release(ss_high_marks *levels);

/* Covers the levels that are added from now on. */
ss_absence ss_what_if_open(ss_what_if *what_if, ss_high_marks *levels);
/* Takes `bytes` off every level since it was opened. Clears *absence, and ignores 0. */
void ss_what_if_close(ss_what_if *what_if, ss_high_marks *levels, ss_absence *absence, int64_t bytes);
/* Once every stretch is closed. */
int64_t ss_what_if_peak(ss_what_if *what_if, ss_high_marks *levels);

#endif
