/* blocks.h - pairs [memory] events into blocks, and keeps the live bytes equal to the totals that the events state.
 *
 * A trace begins mid-run. So it frees blocks that it never saw allocated, and most live memory never appears in it.
 * Both become blocks of origin SS_ORIGIN_EARLIER at the start. Threads that were not profiled also change the totals;
 * blocks with no stack make up the difference. */
#ifndef SS_READ_KINETO_BLOCKS_H
#define SS_READ_KINETO_BLOCKS_H

#include "read/kineto/import.h"

typedef struct ss_blocks {
    ss_process *process;
    SS_VEC(struct ss_device_blocks) devices;
    ss_records implied; /* what the file does not state, each with the time and serial of the record that it precedes */
    uint64_t last_id;
    uint64_t corrections;
    bool lacks_totals;
} ss_blocks;

/* Takes the ALLOC and FREE records in order, and sets their ids. */
void ss_blocks_see(ss_blocks *blocks, ss_record *record);
/* Adds the implied records to the store, whose first record is at `begin`. */
void ss_blocks_finish(ss_blocks *blocks, ss_store *store, ss_time begin);
void ss_blocks_release(ss_blocks *blocks);

#endif
