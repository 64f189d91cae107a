/* write_position.h - where a thread's next event goes. */
#ifndef SS_RECORD_WRITE_POSITION_H
#define SS_RECORD_WRITE_POSITION_H

#include "capture/format.h"

#include <stddef.h>

typedef struct ss_write_position {
    ss_chunk *chunk;
    uint8_t *pattern; /* the next byte */
    uint8_t *noise;   /* the latest word */
    /* Values are stored as differences from these, which start again in each chunk. */
    int64_t time;
    uint64_t block_id, address;
} ss_write_position;

/* Never above 0 for a write position whose events are being discarded. */
static inline ptrdiff_t ss_write_position_room(const ss_write_position *position)
{
    return (ptrdiff_t)((uintptr_t)position->noise - (uintptr_t)position->pattern);
}

#endif
