/* pen.h - where a thread's next event goes. */
#ifndef SS_RECORD_PEN_H
#define SS_RECORD_PEN_H

#include "capture/format.h"

#include <stddef.h>

typedef struct ss_pen {
    ss_chunk *chunk;
    uint8_t *pattern; /* the next byte */
    uint8_t *noise;   /* the latest word */
    /* Values are stored as differences from these, which start again in each chunk. */
    int64_t time;
    uint64_t block_id, address;
} ss_pen;

/* Never above 0 for a pen whose events are being discarded. */
static inline ptrdiff_t ss_pen_room(const ss_pen *pen)
{
    return (ptrdiff_t)((uintptr_t)pen->noise - (uintptr_t)pen->pattern);
}

#endif
