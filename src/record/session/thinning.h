/* thinning.h - rewrites a step log that has outgrown its share of the size cap. Only the drain thread calls this.
 *
 * The first and the latest records are kept. Between them, each run of slices becomes a digest, followed by the sites'
 * totals at its end. The copy is made a piece at a time, so that events keep draining. It is then renamed over the log,
 * so a kill leaves one whole file or the other. */
#ifndef SS_RECORD_SESSION_THINNING_H
#define SS_RECORD_SESSION_THINNING_H

#include "record/store/step_log.h"

/* A zeroed one is valid. */
typedef struct ss_thinning {
    struct ss_thinning_pass *pass; /* NULL unless one is under way */
    uint64_t written;              /* bytes, by all passes */
    size_t run_length;             /* slices in a digest */
} ss_thinning;

/* Does the next piece of work, if there is any. */
ss_status ss_thinning_advance(ss_thinning *thinning, ss_step_log *steps, int64_t max_size, ss_error *err);
void ss_thinning_abandon(ss_thinning *thinning);

#endif
