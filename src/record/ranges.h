/* ranges.h - records marks, and ranges that are known by an id, so that they need not nest.
 *
 * Their names are stored in the event, since programs make up new ones without end ("step 1041"). */
#ifndef SS_RECORD_RANGES_H
#define SS_RECORD_RANGES_H

#include "base/buffer.h"
#include "base/vec.h"
#include "record/operator_facts.h"

typedef struct ss_writer ss_writer;

typedef struct ss_open_range {
    uint64_t id;
    int64_t begin;
    uint32_t thread, stack;
    uint8_t category, flags, name_length;
    char name[101]; /* enough to know it by in a keyframe */
} ss_open_range;

typedef struct ss_open_ranges {
    SS_VEC(ss_open_range) open;
    uint64_t last_id;
} ss_open_ranges;

/* Returns the id to end it with; 0 when nothing is being recorded. */
SS_API uint64_t ss_record_range_begin(const ss_range_fact *fact);
/* From any thread. Ignores 0, and an id from an earlier recording. */
SS_API void ss_record_range_end(uint64_t id);
SS_API void ss_record_mark(const char *name, size_t length);

/* For callers that have entered already. The event's time is then writer->write position.time. */
uint64_t ss_write_range_begin(ss_writer *writer, const ss_range_fact *fact);
/* False when nothing was written. */
bool ss_write_range_end(ss_writer *writer, uint64_t id);

/* For a keyframe, under the state lock. */
void ss_open_ranges_encode(const ss_open_ranges *ranges, ss_buffer *out);

#endif
