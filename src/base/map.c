#include "base/map.h"

#include "base/error.h"

#include "base/hash.h"

#include <stdlib.h>

static size_t home_of(const ss_map *map, uint64_t key)
{
    return ss_hash_pair(key, 0) & (map->capacity - 1);
}

/* The slot that holds `key`, or the free one where it belongs. */
static ss_map_entry *probe(const ss_map *map, uint64_t key)
{
    size_t slot = home_of(map, key);
    while (map->entries[slot].key && map->entries[slot].key != key)
        slot = (slot + 1) & (map->capacity - 1);
    return &map->entries[slot];
}

static bool grow(ss_map *map)
{
    ss_map grown = *map;
    grown.capacity = map->capacity ? map->capacity * 2 : 16;
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].key)
            *probe(&grown, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = grown;
    return true;
}

SS_HOT uint64_t *ss_map_get(const ss_map *map, uint64_t key)
{
    if (!key)
        return map->has_zero ? (uint64_t *)&map->zero.value : NULL;
    if (!map->capacity)
        return NULL;
    ss_map_entry *entry = probe(map, key);
    return entry->key ? &entry->value : NULL;
}

uint64_t *ss_map_put(ss_map *map, uint64_t key)
{
    if (!key) {
        map->count += !map->has_zero;
        map->has_zero = true;
        return &map->zero.value;
    }
    if ((map->count + 1) * 3 > map->capacity * 2 && !grow(map))
        return NULL;
    ss_map_entry *entry = probe(map, key);
    if (!entry->key) {
        *entry = (ss_map_entry){key, 0};
        map->count++;
    }
    return &entry->value;
}

/* Shifts later entries back instead of leaving a tombstone, so a busy map never slows down. */
static void close_hole(ss_map *map, size_t hole)
{
    size_t mask = map->capacity - 1;
    for (size_t slot = (hole + 1) & mask; map->entries[slot].key; slot = (slot + 1) & mask) {
        size_t home = home_of(map, map->entries[slot].key);
        if (((slot - home) & mask) >= ((slot - hole) & mask)) {
            map->entries[hole] = map->entries[slot];
            hole = slot;
        }
    }
    map->entries[hole].key = 0;
}

bool ss_map_remove(ss_map *map, uint64_t key, uint64_t *value)
{
    ss_map_entry *entry = NULL;
    if (!key)
        entry = map->has_zero ? &map->zero : NULL;
    else if (map->capacity)
        entry = probe(map, key);
    if (!entry || entry->key != key)
        return false;
    if (value)
        *value = entry->value;
    if (key) {
        close_hole(map, (size_t)(entry - map->entries));
    } else {
        map->has_zero = false;
        map->zero.value = 0;
    }
    map->count--;
    return true;
}

const ss_map_entry *ss_map_next(const ss_map *map, size_t *position)
{
    while (*position < map->capacity) {
        const ss_map_entry *entry = &map->entries[(*position)++];
        if (entry->key)
            return entry;
    }
    return (*position)++ == map->capacity && map->has_zero ? &map->zero : NULL;
}

void ss_map_clear(ss_map *map)
{
    if (map->capacity)
        memset(map->entries, 0, map->capacity * sizeof *map->entries);
    *map = (ss_map){.entries = map->entries, .capacity = map->capacity};
}

void ss_map_release(ss_map *map)
{
    free(map->entries);
    *map = (ss_map){0};
}
