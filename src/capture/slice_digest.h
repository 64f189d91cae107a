/* slice_digest.h - many consecutive slices in one record, for a step log that must be thinned.
 *
 * Slices with the same flags, module and optimizer are of one kind. A digest keeps the mean slice of each kind, and the
 * order of the kinds. So the reader finds the same steps in it. */
#ifndef SS_CAPTURE_SLICE_DIGEST_H
#define SS_CAPTURE_SLICE_DIGEST_H

#include "capture/compression.h"
#include "capture/slice_record.h"

enum { SS_DIGEST_KINDS = 256, SS_DIGEST_SLICES = 1 << 17 };

/* A zeroed one is valid and empty. */
typedef struct ss_slice_digest {
    int64_t begin, end;
    size_t kind_count;
    ss_slice kinds[SS_DIGEST_KINDS]; /* sums while it is being built, and means once decoded */
    int64_t counts[SS_DIGEST_KINDS];
    ss_buffer order; /* a kind per slice */
} ss_slice_digest;

/* False when the slice overlaps the previous one, or the digest is full. An empty digest takes any slice. */
bool ss_digest_add(ss_slice_digest *digest, const ss_slice *slice);
/* Also empties it. Returns the time at which a reader will end its last slice. That is early, since means are rounded
 * down. */
int64_t ss_digest_encode(ss_slice_digest *digest, ss_compression *compression, ss_buffer *out);

bool ss_digest_decode(ss_scanner payload, ss_compression *compression, ss_slice_digest *digest);
/* The next slice of a decoded digest. Call it for each index below order.length, in turn. */
ss_slice ss_digest_next(ss_slice_digest *digest, size_t index);

#endif
