/* live_ranges.h - the ranges that have begun and not ended. A keyframe lists them. The caller holds the state lock. */
#ifndef SS_RECORD_STORE_LIVE_RANGES_H
#define SS_RECORD_STORE_LIVE_RANGES_H

#include "base/buffer.h"
#include "base/vec.h"

typedef struct ss_range_head {
    uint64_t id;
    int64_t begin;
    uint32_t thread, stack;
    uint8_t category, flags;
} ss_range_head;

typedef struct ss_live_range {
    ss_range_head head;
    uint8_t name_length;
    char name[101]; /* a longer name is cut */
} ss_live_range;

typedef struct ss_live_ranges {
    SS_VEC(ss_live_range) open;
    uint64_t last_id;
} ss_live_ranges;

/* Returns the new entry, with only its name filled in. NULL when memory runs out. */
ss_live_range *ss_live_ranges_add(ss_live_ranges *ranges, const char *name, size_t length);
/* Ignores an id that is not listed. */
void ss_live_ranges_remove(ss_live_ranges *ranges, uint64_t id);
void ss_live_ranges_encode(const ss_live_ranges *ranges, ss_buffer *out);

#endif
