#include "model/live_blocks.h"

#include "base/search.h"
#include "base/wrapping.h"

static const uint32_t ABSENT = UINT32_MAX;

typedef struct ss_block_slot {
    uint64_t id;
    uint32_t index; /* into the list, or ABSENT */
    uint32_t next_vacant;
} slot;

typedef struct ss_device_bytes {
    ss_device device;
    int64_t bytes;
} device_bytes;

static device_bytes *find_total(const ss_live_blocks *blocks, ss_device device)
{
    SS_VEC_EACH (device_bytes, total, &blocks->totals)
        if (total->device == device)
            return total;
    return NULL;
}

/* From 1; 0 when the id has none. */
static inline uint32_t find_slot(const ss_live_blocks *blocks, uint64_t id)
{
    uint32_t young = blocks->young[id % SS_YOUNG_BLOCKS];
    if (young && blocks->slots.items[young - 1].id == id)
        return young;
    return id > blocks->highest_id ? 0 : (uint32_t)ss_map_value(&blocks->old, id);
}

/* From 1; 0 when memory runs out. */
static uint32_t add_slot(ss_live_blocks *blocks, uint64_t id)
{
    if (!blocks->vacant && blocks->slots.count < ABSENT && ss_vec_add(&blocks->slots))
        blocks->vacant = (uint32_t)blocks->slots.count;
    uint32_t number = blocks->vacant;
    uint32_t *young = &blocks->young[id % SS_YOUNG_BLOCKS];
    if (!number || (*young && !ss_map_set(&blocks->old, blocks->slots.items[*young - 1].id, *young)))
        return 0;
    blocks->vacant = blocks->slots.items[number - 1].next_vacant;
    blocks->slots.items[number - 1] = (slot){id, ABSENT};
    blocks->highest_id = SS_MAX(blocks->highest_id, id);
    return *young = number;
}

ss_block *ss_live_blocks_add(ss_live_blocks *blocks, const ss_block *block)
{
    uint32_t number = find_slot(blocks, block->id);
    number = number ? number : add_slot(blocks, block->id);
    device_bytes *total = find_total(blocks, block->device);
    if (!total && ss_vec_push(&blocks->totals, (device_bytes){block->device}))
        total = ss_vec_last(&blocks->totals);
    if (!number || !total || !ss_vec_reserve(&blocks->list, blocks->list.count + 1)) {
        blocks->out_of_memory = true;
        return NULL;
    }
    if (blocks->slots.items[number - 1].index != ABSENT)
        return NULL;
    blocks->slots.items[number - 1].index = (uint32_t)blocks->list.count;
    total->bytes = ss_wrapping_add(total->bytes, block->origin == SS_ORIGIN_SEGMENT ? 0 : block->bytes);
    ss_block *copy = &blocks->list.items[blocks->list.count++];
    *copy = *block;
    copy->slot = number - 1;
    return copy;
}

ss_block *ss_live_blocks_find(const ss_live_blocks *blocks, uint64_t id)
{
    uint32_t number = find_slot(blocks, id);
    uint32_t index = number ? blocks->slots.items[number - 1].index : ABSENT;
    return index == ABSENT ? NULL : &blocks->list.items[index];
}

bool ss_live_blocks_remove(ss_live_blocks *blocks, uint64_t id, bool may_return, ss_block *out)
{
    ss_block *block = ss_live_blocks_find(blocks, id);
    if (!block)
        return false;
    *out = *block;
    device_bytes *total = find_total(blocks, block->device);
    if (total && block->origin != SS_ORIGIN_SEGMENT)
        total->bytes = ss_wrapping_less(total->bytes, block->bytes);
    uint32_t number = block->slot + 1;
    slot *own = &blocks->slots.items[number - 1];
    const ss_block *last = &blocks->list.items[--blocks->list.count];
    blocks->slots.items[last->slot].index = own->index;
    *block = *last;
    own->index = ABSENT;
    if (may_return)
        return true;
    own->next_vacant = blocks->vacant;
    blocks->vacant = number;
    if (blocks->young[id % SS_YOUNG_BLOCKS] == number)
        blocks->young[id % SS_YOUNG_BLOCKS] = 0;
    else
        ss_map_remove(&blocks->old, id, NULL);
    return true;
}

int64_t ss_live_blocks_bytes(const ss_live_blocks *blocks, ss_device device)
{
    const device_bytes *total = find_total(blocks, device);
    return total ? total->bytes : 0;
}

void ss_live_blocks_release(ss_live_blocks *blocks)
{
    ss_vec_release(&blocks->list);
    ss_vec_release(&blocks->slots);
    ss_map_release(&blocks->old);
    ss_vec_release(&blocks->totals);
}
