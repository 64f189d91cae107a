#include "record/events/view.h"

#include "base/file.h"
#include "base/hash.h"

enum { PIECE = 4096 };

/* Hands out the elements in pieces of 4 KiB. It copies only those that are not contiguous. */
typedef struct reader {
    const ss_view *view;
    size_t outer;  /* how many dimensions lie outside the innermost contiguous run */
    size_t run;    /* the bytes in one run */
    size_t offset; /* of the present run */
    size_t used;   /* bytes of the present run */
    size_t index[SS_VIEW_MAX_DIMENSIONS];
    bool done;
    uint8_t gathered[PIECE];
} reader;

static void start_reading(reader *self, const ss_view *view)
{
    memset(self, 0, offsetof(reader, gathered));
    self->view = view;
    size_t items = 1;
    size_t outer = view->dimensions;
    while (outer && (view->sizes[outer - 1] == 1 || view->strides[outer - 1] == items))
        items *= view->sizes[--outer];
    self->outer = outer;
    self->run = items * view->item_size;
}

static void next_run(reader *self)
{
    const ss_view *view = self->view;
    self->used = 0;
    for (size_t i = self->outer; i-- > 0;) {
        self->offset += view->strides[i] * view->item_size;
        if (++self->index[i] < view->sizes[i])
            return;
        self->offset -= view->sizes[i] * view->strides[i] * view->item_size;
        self->index[i] = 0;
    }
    self->done = true;
}

/* Returns the piece's length, which is 0 at the end. */
static size_t next_piece(reader *self, const uint8_t **piece)
{
    size_t length = 0;
    *piece = self->gathered;
    while (!self->done && length < PIECE) {
        const uint8_t *at = self->view->start + self->offset + self->used;
        size_t taken = SS_MIN(self->run - self->used, PIECE - length);
        if (taken == PIECE)
            *piece = at;
        else
            memcpy(self->gathered + length, at, taken);
        length += taken;
        self->used += taken;
        if (self->used == self->run)
            next_run(self);
    }
    return length;
}

size_t ss_view_span(const ss_view *view)
{
    size_t items = 1;
    for (size_t i = 0; i < view->dimensions; i++)
        items += (view->sizes[i] - 1) * view->strides[i];
    return items * view->item_size;
}

uint64_t ss_view_checksum(const ss_view *view)
{
    reader pieces;
    start_reading(&pieces, view);
    uint64_t checksum = 0;
    const uint8_t *piece;
    for (size_t length; (length = next_piece(&pieces, &piece));)
        checksum = ss_hash_pair(checksum, ss_hash_bytes(piece, length));
    return checksum;
}

static uint64_t load_number(const uint8_t *at, size_t size)
{
    return size == 4 ? ss_hash_load(at, 4) : size == 2 ? ss_hash_load(at, 2) : ss_hash_load(at, 8);
}

ss_non_finite ss_view_non_finite(const ss_view *view)
{
    if (!view->exponent_bits)
        return (ss_non_finite){-1, -1, -1};
    size_t bits = view->item_size * 8;
    uint64_t magnitude = (UINT64_C(1) << (bits - 1)) - 1;
    uint64_t infinity = magnitude & ~(magnitude >> view->exponent_bits);
    ss_non_finite found = {.first = -1};
    reader pieces;
    start_reading(&pieces, view);
    int64_t index = 0;
    const uint8_t *piece;
    for (size_t length; (length = next_piece(&pieces, &piece));) {
        for (size_t at = 0; at < length; at += view->item_size, index++) {
            uint64_t number = load_number(piece + at, view->item_size) & magnitude;
            if (SS_LIKELY(number < infinity))
                continue;
            found.nans += number > infinity;
            found.infinities += number == infinity;
            found.first = found.first < 0 ? index : found.first;
        }
    }
    return found;
}

bool ss_view_write(const ss_view *view, int descriptor)
{
    reader pieces;
    start_reading(&pieces, view);
    const uint8_t *piece;
    for (size_t length; (length = next_piece(&pieces, &piece));)
        if (!ss_file_write_all(descriptor, piece, length))
            return false;
    return true;
}
