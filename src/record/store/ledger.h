/* ledger.h - the live blocks, and their totals by site (stack and device) and by device.
 *
 * Most blocks are freed within their step. To touch less memory, a block is counted at its site only when the sites are
 * read. A zeroed ledger is valid and empty. The caller holds the state lock. */
#ifndef SS_RECORD_STORE_LEDGER_H
#define SS_RECORD_STORE_LEDGER_H

#include "base/buffer.h"
#include "base/names.h"
#include "base/terms.h"
#include "record/store/definitions.h"

typedef struct ss_block_fact {
    uint64_t address;
    int64_t bytes;
    int64_t reserved; /* the allocator's total after this event; -1 when unknown */
    ss_device device;
    ss_origin origin;
} ss_block_fact;

typedef struct ss_live_block {
    uint64_t address;
    uint64_t id; /* 0 in an unused slot */
    int64_t bytes, birth;
    uint32_t stack;
    ss_name label;
    uint32_t next; /* in its bucket or in the free list; slots count from 1 */
    ss_device device;
    uint8_t owner;
    uint8_t origin : 6;
    bool is_counted : 1; /* at its site */
    bool is_listed : 1;  /* its slot is in the ledger's `fresh` list */
} ss_live_block;

typedef struct ss_site {
    int64_t bytes, blocks;
    int64_t logged_bytes, logged_blocks;
    uint32_t stack;
    uint32_t next; /* the same stack on another device; sites count from 1 */
    ss_device device;
    bool touched;
} ss_site;

typedef struct ss_device_total {
    int64_t bytes;
    int64_t recent_peak; /* since the last slice */
    int64_t peak, peak_time, logged_peak;
    ss_device device;
} ss_device_total;

typedef struct ss_ledger {
    SS_VEC(ss_live_block) blocks; /* slot 0 is unused */
    uint32_t *buckets;
    size_t bucket_count, live_count;
    uint32_t free_slot;
    uint64_t last_id;
    SS_VEC(uint32_t) fresh; /* slots that may hold a block that is not counted; it has room for all */
    SS_VEC(ss_device_total) totals;
    SS_VEC(ss_site) sites; /* slot 0 is unused */
    SS_VEC(uint32_t) site_of_stack;
    SS_VEC(uint32_t) touched;
    ss_definitions *definitions;
} ss_ledger;

/* Counts every live block at its site. Call it before reading `sites`. */
void ss_ledger_settle(ss_ledger *ledger);
/* The index of the block's site; 0 when no block was ever counted there. */
uint32_t ss_ledger_site_of(const ss_ledger *ledger, const ss_live_block *block);

/* The highest total of any device since the last call. */
int64_t ss_ledger_take_recent_peak(ss_ledger *ledger);
/* Appends the totals that have changed since the last call. With `all`, it adds every other total that is not zero. */
void ss_ledger_encode_sites(ss_ledger *ledger, bool all, ss_buffer *out);
/* After a loss: makes every site's total and every peak count as changed, so that they are logged again. */
void ss_ledger_forget_logged(ss_ledger *ledger);
void ss_ledger_encode_blocks(const ss_ledger *ledger, ss_buffer *out);
size_t ss_ledger_memory(const ss_ledger *ledger);
void ss_ledger_release(ss_ledger *ledger);

/* The inline functions below run for every allocation. These three are their rare paths. */
SS_RARE bool ss_ledger_add_slot(ss_ledger *ledger);
SS_RARE ss_device_total *ss_ledger_add_total(ss_ledger *ledger, ss_device device);
void ss_ledger_uncount(ss_ledger *ledger, const ss_live_block *block);

static inline size_t ss_ledger_hash(uint64_t address)
{
    return address * 0x9e3779b97f4a7c15U >> 32;
}

static inline uint32_t *ss_ledger_bucket(const ss_ledger *ledger, uint64_t address)
{
    return &ledger->buckets[ss_ledger_hash(address) & (ledger->bucket_count - 1)];
}

/* NULL when memory runs out. That cannot happen for a device that has had a block. */
static inline ss_device_total *ss_ledger_total(ss_ledger *ledger, ss_device device)
{
    SS_VEC_EACH (ss_device_total, total, &ledger->totals)
        if (SS_LIKELY(total->device == device))
            return total;
    return ss_ledger_add_total(ledger, device);
}

/* The link that points to a block, or NULL. An allocator's segment has the same address as its first block, so
 * `segment` says which of the two is wanted. */
static inline uint32_t *ss_ledger_link(const ss_ledger *ledger, ss_device device, uint64_t address, bool segment)
{
    if (SS_UNLIKELY(!ledger->bucket_count))
        return NULL;
    for (uint32_t *link = ss_ledger_bucket(ledger, address); *link; link = &ledger->blocks.items[*link].next) {
        const ss_live_block *block = &ledger->blocks.items[*link];
        if (block->address == address && block->device == device && (block->origin == SS_ORIGIN_SEGMENT) == segment)
            return link;
    }
    return NULL;
}

static inline ss_live_block *ss_ledger_find(const ss_ledger *ledger, ss_device device, uint64_t address, bool segment)
{
    const uint32_t *link = ss_ledger_link(ledger, device, address, segment);
    return link ? &ledger->blocks.items[*link] : NULL;
}

/* Needs no lock. */
static inline void ss_ledger_prefetch(const ss_ledger *ledger, uint64_t address)
{
    uintptr_t buckets = (uintptr_t)__atomic_load_n(&ledger->buckets, __ATOMIC_RELAXED);
    size_t index = ss_ledger_hash(address) & (__atomic_load_n(&ledger->bucket_count, __ATOMIC_RELAXED) - 1);
    __builtin_prefetch((const void *)(buckets + index * sizeof *ledger->buckets)); // NOLINT(performance-no-int-to-ptr)
}

static inline void ss_device_total_raise(ss_device_total *total, int64_t bytes, int64_t time)
{
    total->bytes += bytes;
    total->recent_peak = SS_MAX(total->recent_peak, total->bytes);
    if (SS_UNLIKELY(total->bytes > total->peak)) {
        total->peak = total->bytes;
        total->peak_time = time;
    }
}

/* The caller has chosen the id, and added the bytes to the device's total. False when memory runs out. */
SS_INLINE bool ss_ledger_insert(ss_ledger *ledger, ss_block_fact block, uint64_t id, uint32_t stack, int64_t birth)
{
    if (SS_UNLIKELY(!ledger->free_slot) && !ss_ledger_add_slot(ledger))
        return false;
    uint32_t slot = ledger->free_slot;
    ss_live_block *added = &ledger->blocks.items[slot];
    uint32_t *bucket = ss_ledger_bucket(ledger, block.address);
    ledger->free_slot = added->next;
    ledger->fresh.items[ledger->fresh.count] = slot;
    ledger->fresh.count += !added->is_listed;
    /* Field by field: a compiler builds a whole struct on the stack first, and stalls on reading it back. */
    added->address = block.address;
    added->id = id;
    added->bytes = block.bytes;
    added->birth = birth;
    added->stack = stack;
    added->label = 0;
    added->next = *bucket;
    added->device = block.device;
    added->owner = SS_OWNER_OTHER;
    added->origin = block.origin;
    added->is_counted = false;
    added->is_listed = true;
    *bucket = slot;
    ledger->live_count++;
    return true;
}

/* Returns the block's id, or 0 when memory runs out. */
SS_INLINE uint64_t ss_ledger_add(ss_ledger *ledger, ss_block_fact block, uint32_t stack, int64_t birth)
{
    ss_device_total *total = ss_ledger_total(ledger, block.device);
    if (SS_UNLIKELY(!total || !ss_ledger_insert(ledger, block, ledger->last_id + 1, stack, birth)))
        return 0;
    ss_device_total_raise(total, block.origin == SS_ORIGIN_SEGMENT ? 0 : block.bytes, birth);
    return ++ledger->last_id;
}

/* Returns the block's id. */
SS_INLINE uint64_t ss_ledger_remove(ss_ledger *ledger, uint32_t *link)
{
    uint32_t slot = *link;
    ss_live_block *block = &ledger->blocks.items[slot];
    uint64_t id = block->id;
    if (SS_UNLIKELY(block->is_counted))
        ss_ledger_uncount(ledger, block);
    ss_ledger_total(ledger, block->device)->bytes -= block->origin == SS_ORIGIN_SEGMENT ? 0 : block->bytes;
    *link = block->next;
    block->id = 0;
    block->next = ledger->free_slot;
    ledger->free_slot = slot;
    ledger->live_count--;
    return id;
}

#endif
