/* view.h - reads the elements of a strided tensor in host memory, row by row. The caller keeps the memory alive. */
#ifndef SS_RECORD_EVENTS_VIEW_H
#define SS_RECORD_EVENTS_VIEW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SS_VIEW_MAX_DIMENSIONS = 16 };

typedef struct ss_view {
    const uint8_t *start;
    size_t item_size;       /* a power of two */
    unsigned exponent_bits; /* 0 unless the items are floating-point numbers of 2, 4 or 8 bytes */
    size_t dimensions;
    size_t sizes[SS_VIEW_MAX_DIMENSIONS];   /* none is 0 */
    size_t strides[SS_VIEW_MAX_DIMENSIONS]; /* in items */
} ss_view;

/* All three are -1 for items that are not floating-point numbers, and `first` when there is none. */
typedef struct ss_non_finite {
    int64_t nans, infinities, first;
} ss_non_finite;

/* From the first byte to the last. */
size_t ss_view_span(const ss_view *view);
/* Equal values have equal checksums, whatever their strides. */
uint64_t ss_view_checksum(const ss_view *view);
ss_non_finite ss_view_non_finite(const ss_view *view);
/* False, with errno set, unless all was written. */
bool ss_view_write(const ss_view *view, int descriptor);

#endif
