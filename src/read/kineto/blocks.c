#include "read/kineto/blocks.h"

typedef struct live_block {
    uint64_t id; /* 0 for a vacant place */
    uint64_t key;
    int64_t bytes;
    uint32_t next; /* place + 1 of the older block with the same key, or of the next vacant place */
} live_block;

typedef struct ss_device_blocks {
    ss_device device;
    int64_t live;
    int64_t earlier; /* the part of `live` from before the trace that is not yet split into blocks */
    int64_t unseen;  /* the part of `live` that unprofiled threads allocated, held as one block */
    uint64_t unseen_id;
    SS_VEC(live_block) places;
    uint32_t vacant, next_victim;
    ss_map newest; /* place + 1, by key */
} device_blocks;

/* Beyond any machine, and far from overflow. */
static const int64_t most_live = (int64_t)1 << 60;

/* PyTorch 1.9 gives no address, so there a free is matched with the newest block of its size. */
static uint64_t key_of(const ss_record *record)
{
    return record->block.address ? record->block.address : ~(uint64_t)record->block.bytes;
}

static int64_t stated_total(const ss_record *record)
{
    return (int64_t)record->block.id;
}

/* The total just before the record; negative when it is not known. */
static int64_t total_before(const ss_record *record)
{
    if (stated_total(record) < 0)
        return SS_UNKNOWN;
    return stated_total(record) + (record->kind == SS_EVENT_FREE ? record->block.bytes : -record->block.bytes);
}

static device_blocks *device_of(ss_blocks *blocks, const ss_record *record)
{
    SS_VEC_EACH (device_blocks, device, &blocks->devices)
        if (device->device == record->block.device)
            return device;
    int64_t earlier = SS_MAX(total_before(record), 0);
    device_blocks added = {.device = record->block.device, .live = earlier, .earlier = earlier};
    return ss_allocated(blocks->process, ss_vec_push(&blocks->devices, added)) ? ss_vec_last(&blocks->devices) : NULL;
}

/* Adds a record that the file lacks, just before `next`. `next` is NULL for a block from before the start. */
static ss_record *imply(ss_blocks *blocks, ss_event_kind kind, ss_device device, const ss_record *next)
{
    ss_record *record = ss_vec_add(&blocks->implied);
    if (!ss_allocated(blocks->process, record))
        return NULL;
    if (next)
        *record = (ss_record){.time = next->time, .serial = next->serial, .thread = next->thread};
    record->kind = (uint8_t)kind;
    record->block.device = device;
    record->block.reserved = SS_UNKNOWN;
    record->block.origin = SS_ORIGIN_EARLIER;
    return record;
}

static uint64_t imply_alloc(ss_blocks *blocks, ss_device device, int64_t bytes, uint64_t address, const ss_record *next)
{
    ss_record *record = imply(blocks, SS_EVENT_ALLOC, device, next);
    if (!record)
        return 0;
    record->block.bytes = bytes;
    record->block.address = address;
    return record->block.id = ++blocks->last_id;
}

static void imply_free(ss_blocks *blocks, uint64_t id, const ss_record *next)
{
    ss_record *record = imply(blocks, SS_EVENT_FREE, next->block.device, next);
    if (record)
        record->block.id = id;
}

static void remember(ss_blocks *blocks, device_blocks *device, live_block block)
{
    uint64_t *newest = ss_map_put(&device->newest, block.key);
    if (!ss_allocated(blocks->process, newest && (device->vacant || ss_vec_add(&device->places))))
        return;
    uint32_t place = device->vacant ? device->vacant : (uint32_t)device->places.count;
    device->vacant = device->places.items[place - 1].next;
    block.next = (uint32_t)*newest;
    device->places.items[place - 1] = block;
    *newest = place;
    device->live = SS_MIN(device->live + block.bytes, most_live);
}

/* Removes the newest block with that key, and returns its id. 0 when there is none. */
static uint64_t forget(device_blocks *device, uint64_t key)
{
    uint64_t *newest = ss_map_get(&device->newest, key);
    if (!newest || !*newest)
        return 0;
    uint32_t place = (uint32_t)*newest;
    live_block block = device->places.items[place - 1];
    if (block.next)
        *newest = block.next;
    else
        ss_map_remove(&device->newest, key, NULL);
    device->places.items[place - 1] = (live_block){.next = device->vacant};
    device->vacant = place;
    device->live = SS_MAX(device->live - block.bytes, 0);
    return block.id;
}

static void resize_unseen(ss_blocks *blocks, device_blocks *device, int64_t bytes, const ss_record *next)
{
    if (bytes == device->unseen)
        return;
    if (device->unseen)
        imply_free(blocks, device->unseen_id, next);
    if (bytes)
        device->unseen_id = imply_alloc(blocks, device->device, bytes, 0, next);
    device->live += bytes - device->unseen;
    device->unseen = bytes;
}

/* Makes a block of its own from the memory that was alive at the start, and takes it off the totals. */
static uint64_t carve_earlier(ss_blocks *blocks, device_blocks *device, int64_t bytes, uint64_t address)
{
    int64_t counted = SS_MIN(bytes, device->earlier);
    device->earlier -= counted;
    device->live -= counted;
    return imply_alloc(blocks, device->device, bytes, address, NULL);
}

/* Memory was freed with no event. Take it from the unseen and earlier memory first, and from known blocks only after
 * that. */
static void shrink_to(ss_blocks *blocks, device_blocks *device, int64_t total, const ss_record *next)
{
    resize_unseen(blocks, device, SS_MAX(device->unseen - (device->live - total), 0), next);
    int64_t share = SS_MIN(device->live - total, device->earlier);
    if (share > 0)
        imply_free(blocks, carve_earlier(blocks, device, share, 0), next);
    while (device->live > total && device->newest.count && !blocks->process->out_of_memory) {
        const live_block *victim = &device->places.items[device->next_victim++ % device->places.count];
        if (victim->id)
            imply_free(blocks, forget(device, victim->key), next);
    }
}

static void settle(ss_blocks *blocks, device_blocks *device, int64_t total, const ss_record *next)
{
    if (SS_LIKELY(total == device->live || total < 0))
        return;
    blocks->corrections++;
    if (device->live > total)
        shrink_to(blocks, device, total, next);
    if (device->live < total)
        resize_unseen(blocks, device, device->unseen + total - device->live, next);
}

static uint64_t see_alloc(ss_blocks *blocks, device_blocks *device, const ss_record *record)
{
    uint64_t stale = record->block.address ? forget(device, key_of(record)) : 0;
    if (stale)
        imply_free(blocks, stale, record);
    settle(blocks, device, total_before(record), record);
    remember(blocks, device, (live_block){++blocks->last_id, key_of(record), record->block.bytes});
    return blocks->last_id;
}

static uint64_t see_free(ss_blocks *blocks, device_blocks *device, const ss_record *record)
{
    const int64_t bytes = record->block.bytes;
    uint64_t id = forget(device, key_of(record));
    if (!id && (bytes <= device->earlier || stated_total(record) < 0))
        id = carve_earlier(blocks, device, bytes, record->block.address);
    settle(blocks, device, stated_total(record), record);
    return id ? id : imply_alloc(blocks, device->device, bytes, record->block.address, record);
}

void ss_blocks_see(ss_blocks *blocks, ss_record *record)
{
    device_blocks *device = device_of(blocks, record);
    if (!device)
        return;
    blocks->lacks_totals |= stated_total(record) < 0;
    record->block.id =
        record->kind == SS_EVENT_ALLOC ? see_alloc(blocks, device, record) : see_free(blocks, device, record);
}

void ss_blocks_finish(ss_blocks *blocks, ss_store *store, ss_time begin)
{
    SS_VEC_EACH (device_blocks, device, &blocks->devices)
        if (device->earlier)
            carve_earlier(blocks, device, device->earlier, 0);
    const ss_record start = {.time = begin};
    SS_VEC_EACH (const ss_record, record, &blocks->implied)
        ss_store_add_before(store, record, record->serial ? record : &start);
}

void ss_blocks_release(ss_blocks *blocks)
{
    SS_VEC_EACH (device_blocks, device, &blocks->devices) {
        ss_vec_release(&device->places);
        ss_map_release(&device->newest);
    }
    ss_vec_release(&blocks->devices);
    ss_vec_release(&blocks->implied);
}
