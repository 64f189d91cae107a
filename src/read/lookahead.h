/* lookahead.h - the next bytes of an input, for parsers that look a little ahead. Set `input`; zero the rest. */
#ifndef SS_READ_LOOKAHEAD_H
#define SS_READ_LOOKAHEAD_H

#include "read/input.h"

enum { SS_LOOKAHEAD_PADDING = 8 };

typedef struct ss_lookahead {
    ss_input *input;
    const uint8_t *at, *end; /* once filled, SS_LOOKAHEAD_PADDING NULs follow */
    ss_buffer held;
    uint64_t taken; /* from the input so far */
    bool drained;
} ss_lookahead;

ss_status ss_lookahead_refill(ss_lookahead *window, size_t wanted, ss_error *err);

static inline size_t ss_lookahead_left(const ss_lookahead *window)
{
    return (size_t)(window->end - window->at);
}

/* Afterwards `wanted` bytes lie at `at`, unless the input has ended. They may have moved. */
static inline ss_status ss_lookahead_fill(ss_lookahead *window, size_t wanted, ss_error *err)
{
    return ss_lookahead_left(window) >= wanted || window->drained ? SS_OK : ss_lookahead_refill(window, wanted, err);
}

static inline uint64_t ss_lookahead_offset(const ss_lookahead *window)
{
    return window->taken - ss_lookahead_left(window);
}

static inline void ss_lookahead_release(ss_lookahead *window)
{
    ss_buffer_release(&window->held);
}

#endif
