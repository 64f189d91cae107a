/* cycles.h - the traces of one process, such as a profiler's schedule writes: a file for each cycle.
 *
 * Each stays a process of its own, since nothing is known of the time between them, but their steps count on. */
#ifndef SS_MODEL_CYCLES_H
#define SS_MODEL_CYCLES_H

#include "model/trace.h"

/* Fills in each process's `cycle`. The trace must be sorted. */
ss_status ss_cycles_link(ss_trace *trace, ss_error *err);
/* The first cycle and those after it as one process, which has their steps and ranges but no memory. It belongs to
 * `first`, and is `first` itself when that is no cycle. */
ss_status ss_cycles_join(ss_process *first, ss_process **whole, ss_error *err);

#endif
