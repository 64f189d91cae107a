/* worker_batches.h - makes each batch of a DataLoader worker a step in that worker's own step log.
 *
 * A worker's lead over its rank depends on the scheduler. Its memory after each of its own batches does not, so leaks
 * are judged on that. */
#ifndef SS_PROBES_PYTHON_WORKER_BATCHES_H
#define SS_PROBES_PYTHON_WORKER_BATCHES_H

/* In a worker, with the GIL, before its loop starts. Leaves no Python error set. */
void ss_follow_worker_batches(void);

#endif
