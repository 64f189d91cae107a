#include "read/lookahead.h"

enum { READ_SIZE = 64 << 10 };

ss_status ss_lookahead_refill(ss_lookahead *window, size_t wanted, ss_error *err)
{
    ss_buffer *held = &window->held;
    size_t left = ss_lookahead_left(window);
    size_t size = SS_MAX(wanted - left, (size_t)READ_SIZE);
    const uint8_t *start = ss_input_slide(window->input, held, left, size, SS_LOOKAHEAD_PADDING);
    if (!start)
        return ss_fail_nomem(err);
    memset(held->bytes + held->length, 0, SS_LOOKAHEAD_PADDING);
    size_t got = (size_t)(held->bytes + held->length - start) - left;
    window->taken += got;
    window->drained = got < size;
    window->at = start;
    window->end = held->bytes + held->length;
    return ss_input_check(window->input, err);
}
