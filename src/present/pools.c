#include "present/parts.h"

static const ss_pool *find_pool(const ss_pools *pools, int rank, ss_device device)
{
    SS_VEC_EACH (const ss_pool, pool, pools)
        if (pool->process->rank == rank && pool->device == device)
            return pool;
    return NULL;
}

static void write_state(ss_json *json, const char *key, bool exists, const ss_pool_state *state, int64_t outside)
{
    SS_JSON_OBJECT_IF (json, key, exists) {
        ss_json_count(json, "outside_bytes", outside);
        ss_json_count(json, "reserved_bytes", state->reserved);
        ss_json_count(json, "allocated_bytes", state->allocated);
        ss_json_count(json, "requested_bytes", state->requested);
        ss_json_count(json, "largest_free_bytes", state->largest_free);
        ss_json_double(json, "fragmentation", ss_pool_fragmentation(state));
        ss_json_count(json, "segments", state->segments);
        ss_json_count(json, "used_blocks", state->used_blocks);
        ss_json_count(json, "free_blocks", state->free_blocks);
    }
}

void ss_write_pool(ss_json *json, const ss_pools *pools, int rank, ss_device device)
{
    const ss_pool *pool = find_pool(pools, rank, device);
    SS_JSON_OBJECT_IF (json, "allocator", pool) {
        ss_json_count(json, "peak_reserved_bytes", pool->peak_reserved);
        write_state(json, "at_peak", true, &pool->at_peak, SS_UNKNOWN);
        write_state(json, "at_end", true, &pool->at_end, SS_UNKNOWN);
        write_state(json, "at_snapshot", pool->latest.exists, &pool->latest.state, pool->latest.outside);
        write_state(json, "at_failure", pool->at_failure.exists, &pool->at_failure.state, pool->at_failure.outside);
        ss_json_count(json, "pinned_host_bytes", pool->pinned);
    }
}

static void add_bytes(ss_table *table, int64_t bytes)
{
    ss_table_cell(table, "%s", bytes < 0 ? "not known" : ss_format_bytes((double)bytes).text);
}

static void add_row(ss_table *table, const char *moment, const ss_pool_state *state, bool placed)
{
    ss_table_cell(table, "%s", moment);
    add_bytes(table, state->reserved);
    add_bytes(table, state->allocated);
    add_bytes(table, state->reserved < 0 ? SS_UNKNOWN : state->reserved - state->allocated);
    if (!placed)
        return;
    add_bytes(table, state->largest_free);
    ss_table_cell(table, "%s",
                  state->largest_free < 0 ? "not known" : ss_format_percent(ss_pool_fragmentation(state)).text);
}

void ss_print_pool(FILE *out, const ss_pools *pools, int rank, ss_device device)
{
    const ss_pool *pool = find_pool(pools, rank, device);
    if (!pool)
        return;
    const ss_pool_snapshot *snapshot = pool->at_failure.exists ? &pool->at_failure : &pool->latest;
    bool placed = pool->at_peak.largest_free >= 0 || pool->at_end.largest_free >= 0 || snapshot->exists;
    ss_table table = {placed ? "allocator\t>reserved\t>allocated\t>free\t>largest free block\t>fragmented"
                             : "allocator\t>reserved\t>allocated\t>free",
                      .is_spaced = true};
    add_row(&table, "at the peak", &pool->at_peak, placed);
    add_row(&table, "at the end", &pool->at_end, placed);
    if (snapshot->exists)
        add_row(&table, pool->at_failure.exists ? "at the failure" : "last snapshot", &snapshot->state, placed);
    ss_table_print(&table, out);
    if (snapshot->exists && snapshot->outside >= 0)
        fprintf(out, "outside the allocator: %s (contexts, NCCL, libraries and any other process)\n",
                ss_format_bytes((double)snapshot->outside).text);
    if (pool->pinned > 0)
        fprintf(out, "pinned host memory: %s at most\n", ss_format_bytes((double)pool->pinned).text);
}
