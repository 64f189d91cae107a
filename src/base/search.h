/* search.h - finds items of a vector by a key, or by their order. */
#ifndef SS_BASE_SEARCH_H
#define SS_BASE_SEARCH_H

#include "base/hash.h"
#include "base/map.h"
#include "base/vec.h"

/* The vector's item for `key`. A new key gets the item that the last argument gives. NULL when memory runs out.
 * `numbers` is a map that starts empty, and holds each item's number from 1. */
#define ss_vec_keyed(vec, numbers, key, ...)                                              \
    __extension__({                                                                       \
        uint64_t *ss_number_ = ss_map_put(numbers, key);                                  \
        if (ss_number_ && !*ss_number_ && ss_vec_push(vec, __VA_ARGS__))                  \
            *ss_number_ = (vec)->count;                                                   \
        ss_number_ &&*ss_number_ && (vec)->items ? &(vec)->items[*ss_number_ - 1] : NULL; \
    })

/* Binary search: how many indexes `i` under `count` meet the condition. Those that do must come first.
 *
 *     size_t earlier = ss_bisect(i, steps.count, steps.items[i].end < time); */
#define ss_bisect(i, count, condition)                         \
    __extension__({                                            \
        size_t ss_low_ = 0;                                    \
        for (size_t ss_high_ = (count); ss_low_ < ss_high_;) { \
            size_t i = ss_low_ + (ss_high_ - ss_low_) / 2;     \
            if (condition)                                     \
                ss_low_ = i + 1;                               \
            else                                               \
                ss_high_ = i;                                  \
        }                                                      \
        ss_low_;                                               \
    })

/* 0 when the key is absent. */
static inline uint64_t ss_map_value(const ss_map *map, uint64_t key)
{
    const uint64_t *value = ss_map_get(map, key);
    return value ? *value : 0;
}

/* False when memory runs out. */
static inline bool ss_map_set(ss_map *map, uint64_t key, uint64_t value)
{
    uint64_t *slot = ss_map_put(map, key);
    if (slot)
        *slot = value;
    return slot;
}

static inline uint64_t ss_text_key(const char *text)
{
    return ss_hash_bytes(text, strlen(text));
}

#endif
