/* workers.h - puts a worker's batches on its rank's steps. */
#ifndef SS_ANALYZE_LEAKS_WORKERS_H
#define SS_ANALYZE_LEAKS_WORKERS_H

#include "model/trace.h"

/* Those that serve a rank for most of the run. What a worker of one epoch keeps goes when it ends. */
typedef struct ss_lasting_workers {
    SS_VEC(ss_process *) list;
    size_t with_batches;
} ss_lasting_workers;

ss_time ss_longest_worker_life(const ss_trace *trace);
/* False when memory runs out. Release the list either way. */
bool ss_find_lasting_workers(const ss_trace *trace, const ss_process *rank, ss_time longest_life,
                             ss_lasting_workers *out);

/* For each of the rank's steps, the worker's latest batch by then, had it kept an even pace. It needs batches, and
 * returns false when memory runs out. Release `out` either way. */
bool ss_batches_by_step(const ss_lasting_workers *workers, const ss_process *rank, const ss_process *worker,
                        ss_steps *out);

#endif
