/* runs.h - what the files of the store share: sorted runs of records, and their merge. */
#ifndef SS_READ_STORE_RUNS_H
#define SS_READ_STORE_RUNS_H

#include "base/buffer.h"
#include "model/process.h"
#include "read/store/spill.h"

enum { SS_STORE_PREFETCH = 8 }; /* records ahead */

struct ss_store {
    ss_process *process;
    SS_VEC(ss_record) held; /* the newest run, which stays in memory */
    uint32_t *order;        /* of the first `ordered` of `held` */
    size_t ordered;
    size_t most_held;
    ss_spill spill;
    uint32_t serial;
    ss_time begin, end, shift;

    ss_arena arena;
    SS_VEC(const ss_detail *) details;
    ss_names detail_keys;
    ss_buffer detail_key;

    ss_status status;
    ss_error error;
};

/* Release the block with free(). Large blocks ask for huge pages, since page faults would otherwise take a tenth of a
 * read's time. */
void *ss_store_allocate(size_t size);

/* Fills `order` with the records' indexes in sorted order. On entry it has the order of the first `ordered` records.
 * False when memory runs out. */
bool ss_records_sort(const ss_record *records, size_t count, uint32_t *order, size_t ordered);

typedef struct ss_merge ss_merge;

/* With `consumes`, the spilled records are discarded as they are read. Ranges of the `skipped` categories, a bit for
 * each, may be left out. */
ss_status ss_merge_open(struct ss_store *store, bool consumes, uint32_t skipped, ss_merge **out, ss_error *err);
/* Valid until the next call. NULL at the end and after a failure. */
ss_record *ss_merge_next(ss_merge *merge);
ss_status ss_merge_check(const ss_merge *merge, ss_error *err);
void ss_merge_close(ss_merge *merge);

extern const ss_source ss_store_source;

#endif
