/* spill.h - sorted runs of records, packed into a temporary file that has no name. A zeroed spill is valid and empty.
 *
 * All spills share that file, block by block, so that a job of many ranks needs only one descriptor. */
#ifndef SS_READ_STORE_SPILL_H
#define SS_READ_STORE_SPILL_H

#include "read/store/record.h"

enum { SS_SPILL_BATCH = 1024 }; /* records */

typedef struct ss_spill_batch {
    uint32_t block, offset, size, count;
} ss_spill_batch;

typedef struct ss_spill_block {
    uint64_t offset; /* in the file */
    size_t batches;  /* how many it still holds */
} ss_spill_block;

/* A batch that was read back. Its n-th record is records[order[n]]. */
typedef struct ss_spill_records {
    ss_record records[SS_SPILL_BATCH];
    uint32_t order[SS_SPILL_BATCH];
    size_t count;
} ss_spill_records;

typedef struct ss_run {
    size_t first, end; /* batches */
} ss_run;

typedef struct ss_spill {
    struct ss_packer *packer;
    SS_VEC(ss_spill_block) blocks;
    SS_VEC(size_t) free_blocks;
    SS_VEC(ss_spill_batch) batches;
    SS_VEC(ss_run) runs;
} ss_spill;

/* Adds to the run that is being written. */
ss_status ss_spill_add(ss_spill *spill, const ss_record *record, ss_error *err);
/* The run needs at least one record, and can be read from now on. */
ss_status ss_spill_end_run(ss_spill *spill, ss_error *err);
/* Leaves out the ranges of the `skipped` categories, a bit for each. */
ss_status ss_spill_read(const ss_spill *spill, size_t batch, uint32_t skipped, ss_spill_records *out, ss_error *err);
/* The batch will not be read again, so later ones may take its place in the file. */
void ss_spill_discard(ss_spill *spill, size_t batch);
void ss_spill_release(ss_spill *spill);

#endif
