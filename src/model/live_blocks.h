/* live_blocks.h - the blocks that are alive at one moment, found by id. A zeroed set is valid and empty. */
#ifndef SS_MODEL_LIVE_BLOCKS_H
#define SS_MODEL_LIVE_BLOCKS_H

#include "base/map.h"
#include "model/event.h"

enum { SS_YOUNG_BLOCKS = 512 };

typedef struct ss_live_blocks {
    SS_VEC(ss_block) list;
    SS_VEC(struct ss_block_slot) slots;
    uint32_t vacant; /* a slot, from 1 */
    /* Both give a slot from 1. Most blocks die young, and are found by the low bits of their id with no hashing. A
     * block moves to `old` when a newer one needs its place. */
    uint32_t young[SS_YOUNG_BLOCKS];
    ss_map old;
    uint64_t highest_id;
    SS_VEC(struct ss_device_bytes) totals;
    bool out_of_memory; /* sticky */
} ss_live_blocks;

/* Pointers last until a block is added or removed. */

/* Returns a copy that has its `slot`. NULL when a block with that id is alive already, or when memory runs out. */
ss_block *ss_live_blocks_add(ss_live_blocks *blocks, const ss_block *block);
/* NULL when it is not alive. */
ss_block *ss_live_blocks_find(const ss_live_blocks *blocks, uint64_t id);
/* Moves it to *out; false when it is not alive. One that `may_return` keeps its slot. */
bool ss_live_blocks_remove(ss_live_blocks *blocks, uint64_t id, bool may_return, ss_block *out);
/* Without segments, which hold other blocks. */
int64_t ss_live_blocks_bytes(const ss_live_blocks *blocks, ss_device device);
void ss_live_blocks_release(ss_live_blocks *blocks);

#endif
