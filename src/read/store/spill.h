/* spill.h - sorted runs of records, packed into a temporary file that has no name. A zeroed spill is valid and empty.
 */
#ifndef SS_READ_STORE_SPILL_H
#define SS_READ_STORE_SPILL_H

#include "read/store/store.h"

enum { SS_SPILL_BATCH = 1024 }; /* records */

typedef struct ss_spill_batch {
    uint64_t offset;
    uint32_t size, count;
} ss_spill_batch;

/* A batch that was read back. Its n-th record is records[order[n]]. */
typedef struct ss_spill_records {
    ss_record records[SS_SPILL_BATCH];
    uint32_t order[SS_SPILL_BATCH];
} ss_spill_records;

typedef struct ss_run {
    size_t first, end; /* batches */
} ss_run;

typedef struct ss_spill {
    struct ss_packer *packer; /* has the file */
    SS_VEC(ss_spill_batch) batches;
    SS_VEC(ss_run) runs;
} ss_spill;

/* Adds to the run that is being written. */
ss_status ss_spill_add(ss_spill *spill, const ss_record *record, ss_error *err);
/* The run needs at least one record. */
ss_status ss_spill_end_run(ss_spill *spill, ss_error *err);
/* Any thread may read at any time after the writing. */
ss_status ss_spill_read(const ss_spill *spill, size_t batch, ss_spill_records *out, ss_error *err);
void ss_spill_release(ss_spill *spill);

#endif
