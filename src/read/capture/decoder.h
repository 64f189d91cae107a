/* decoder.h - turns one thread's chunks into events. The inverse of record/store/encoder.h; trusts nothing that it
 * reads. */
#ifndef SS_READ_CAPTURE_DECODER_H
#define SS_READ_CAPTURE_DECODER_H

#include "read/capture/state.h"

/* A chunk, or as much of it as had been written. */
typedef struct ss_stored_piece {
    uint32_t thread;
    uint64_t serial, begin;
    size_t skip; /* bytes of pattern whose events were in an earlier batch */
    ss_scanner pattern, noise;
} ss_stored_piece;

/* Where the details of decoded events live. Emptied before each run of events. */
typedef struct ss_detail_store {
    size_t detail_count, argument_count, value_count;
    ss_detail details[256];
    ss_argument arguments[4 * SS_MAX_ARGUMENTS];
    int64_t values[4 * SS_MAX_ARGUMENTS * SS_MAX_DIMENSIONS];
    ss_name dtypes[256];
} ss_detail_store;

typedef struct ss_decoder {
    ss_capture *capture;
    ss_stored_piece piece;
    const uint8_t *first;
    bool ready; /* an event is waiting, at `time` */
    bool damaged;
    bool skips_inner; /* SS_SKIP_INNER; set it after ss_decoder_start() */
    uint64_t time, gap, sequence, block_id, newest_id, range_id, address;
    size_t depth;
    uint64_t open[SS_MAX_DEPTH];
    ss_range *open_ranges; /* when not NULL, kept in step with `open` */
} ss_decoder;

/* Passes over the piece's first `skip` bytes. `open_ranges`, if given, has room for SS_MAX_DEPTH and receives the
 * operators that are open at that point. */
void ss_decoder_start(ss_decoder *decoder, ss_capture *capture, const ss_stored_piece *piece, ss_range *open_ranges);
/* Decodes events up to the stored time `until`, while there is room. `details` is NULL when they are not wanted. */
size_t ss_decode(ss_decoder *decoder, uint64_t until, ss_event *events, size_t room, ss_detail_store *details);
bool ss_detail_store_is_full(const ss_detail_store *details);

#endif
