#include "probes/mstx/tool.h"

#include "base/map.h"
#include "record/events/blocks.h"

#include <stdatomic.h>

enum { MOST_DEVICES = 64 };

/* A release names no device, and two devices may use the same address. A pool reports its heap just before each
 * release, and that names the device. */
static _Thread_local ss_mstx_extent latest_heap;

/* The live blocks of unknown domains. It maps an address to a bit for each device that has a block there. */
static ss_map unknown_blocks;
static atomic_bool releases_by_handle;

static ss_block_fact block_at(uint32_t device, uint64_t address)
{
    return (ss_block_fact){.address = address, .reserved = -1, .device = ss_device_of(SS_DEVICE_NPU, (int)device)};
}

static ss_block_fact pool_block_at(uint64_t address)
{
    ss_block_fact fact = block_at(latest_heap.device, address);
    if ((int64_t)latest_heap.bytes > 0)
        fact.reserved = (int64_t)latest_heap.bytes;
    return fact;
}

void ss_mstx_record_heap(ss_mstx_domain_kind kind, const ss_mstx_extent *heap)
{
    if (kind == SS_MSTX_POOL || kind == SS_MSTX_UNKNOWN)
        latest_heap = (ss_mstx_extent){.device = heap->device, .bytes = kind == SS_MSTX_POOL ? heap->bytes : 0};
}

void ss_mstx_record_region(ss_mstx_domain_kind kind, const ss_mstx_extent *region)
{
    if (region->device >= MOST_DEVICES || (int64_t)region->bytes <= 0)
        return;
    /* An older torch_npu reports its workspaces in the pool's domain, with no heap. */
    if (kind == SS_MSTX_POOL && latest_heap.device != region->device)
        latest_heap = (ss_mstx_extent){.device = region->device};
    uint64_t address = (uintptr_t)region->address;
    ss_block_fact fact = kind == SS_MSTX_POOL ? pool_block_at(address) : block_at(region->device, address);
    fact.bytes = (int64_t)region->bytes;
    if (kind == SS_MSTX_POOL)
        ss_record_alloc(&fact);
    /* An operator may register a part of a pool's block, which must not take that block's place. */
    if (kind != SS_MSTX_UNKNOWN || releases_by_handle || !ss_record_adopt(&fact))
        return;
    ss_mstx_lock();
    uint64_t *devices = ss_map_put(&unknown_blocks, fact.address);
    if (devices)
        *devices |= UINT64_C(1) << region->device;
    ss_mstx_unlock();
}

static void free_unknown(uint32_t device, uint64_t address)
{
    ss_block_fact fact = block_at(device, address);
    ss_record_free(&fact);
}

static void release_unknown(uint64_t address)
{
    uint32_t device = MOST_DEVICES;
    ss_mstx_lock();
    uint64_t *devices = ss_map_get(&unknown_blocks, address);
    if (devices) {
        bool is_on_heap = latest_heap.device < MOST_DEVICES && *devices >> latest_heap.device & 1;
        device = is_on_heap ? latest_heap.device : (uint32_t)__builtin_ctzll(*devices);
        *devices &= ~(UINT64_C(1) << device);
        if (!*devices)
            ss_map_remove(&unknown_blocks, address, NULL);
    }
    ss_mstx_unlock();
    if (device < MOST_DEVICES)
        free_unknown(device, address);
}

/* Called when a block is released by handle. We store no handles, so we cannot tell which block it is. If we went on,
 * every block would look leaked. */
static void stop_following_unknown(void)
{
    releases_by_handle = true;
    ss_mstx_lock();
    ss_map blocks = unknown_blocks;
    unknown_blocks = (ss_map){0};
    ss_mstx_unlock();
    size_t position = 0;
    for (const ss_map_entry *each; (each = ss_map_next(&blocks, &position));)
        for (uint64_t devices = each->value; devices; devices &= devices - 1)
            free_unknown((uint32_t)__builtin_ctzll(devices), each->key);
    ss_map_release(&blocks);
}

void ss_mstx_record_release(ss_mstx_domain_kind kind, const ss_mstx_reference *region)
{
    if (kind == SS_MSTX_POOL && latest_heap.device < MOST_DEVICES) {
        ss_block_fact fact = pool_block_at((uintptr_t)region->address);
        ss_record_free(&fact);
    } else if (kind == SS_MSTX_UNKNOWN && region->kind == SS_MSTX_BY_HANDLE) {
        stop_following_unknown();
    } else if (kind == SS_MSTX_UNKNOWN) {
        release_unknown((uintptr_t)region->address);
    }
}
