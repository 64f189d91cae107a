/* thinning.h - rewrites a step log that has outgrown its share of the size cap. For the drain thread.
 *
 * The first and the latest records stay as they are. Between them, runs of slices become digests, each followed by the
 * sites' totals as it ends. The copy is made a piece at a time, so that events keep draining, and then takes the log's
 * name, so that a kill leaves one or the other whole. */
#ifndef SS_RECORD_SESSION_THINNING_H
#define SS_RECORD_SESSION_THINNING_H

#include "record/store/step_log.h"

/* A zeroed one is valid. */
typedef struct ss_thinning {
    struct ss_thinning_pass *pass; /* NULL unless one is under way */
    uint64_t written;              /* by all of them */
    size_t run_length;             /* slices in a digest */
} ss_thinning;

/* Does the next piece of work, if there is any. */
ss_status ss_thinning_advance(ss_thinning *thinning, ss_step_log *steps, int64_t max_size, ss_error *err);
void ss_thinning_abandon(ss_thinning *thinning);

#endif
