/* drain.h - the background thread that moves events from the tail into segments, holds the size cap and keeps the
 * clock true. */
#ifndef SS_RECORD_DRAIN_H
#define SS_RECORD_DRAIN_H

#include "capture/compression.h"
#include "record/tail.h"
#include "record/thinning.h"
#include "record/write_back.h"

typedef struct ss_session ss_session;

typedef struct ss_drain {
    pthread_t thread;
    ss_compression compression;
    ss_buffer directory, pattern, keyframe, payload, output;
    _Atomic size_t memory; /* held by those buffers */
    uint64_t batches, segments, written;
    int64_t stored_at; /* when private memory was last written out */
    ss_thinning thinning;
    ss_write_back write_back;
    size_t segment_size, opening_size, segment_limit;
    size_t definitions_written;
    bool broken; /* a write failed, so the events stay in the tail */
    ss_piece pieces[SS_MAX_CHUNKS];
} ss_drain;

ss_status ss_drain_start(ss_session *session, ss_error *err);
/* Once no thread writes any more: drains the rest, seals the last segment and removes the tail. */
void ss_drain_stop(ss_session *session);
void ss_drain_release(ss_drain *drain);

#endif
