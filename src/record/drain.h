/* drain.h - the background thread that moves events from the tail into segments, holds the size cap and keeps the
 * clock true. After a write has failed it tries again, for as long as the job runs. */
#ifndef SS_RECORD_DRAIN_H
#define SS_RECORD_DRAIN_H

#include "capture/compression.h"
#include "record/tail.h"
#include "record/thinning.h"
#include "record/write_back.h"

typedef struct ss_session ss_session;

/* How far the segments have been written. */
typedef struct ss_drain_place {
    uint64_t batches, segments;
    size_t segment_size, opening_size;
    size_t definitions_written;
} ss_drain_place;

typedef struct ss_drain {
    pthread_t thread;
    ss_compression compression;
    ss_buffer directory, pattern, keyframe, payload, output;
    _Atomic size_t memory; /* held by those buffers */
    ss_drain_place place;
    uint64_t written;
    int64_t stored_at; /* when private memory was last written out */
    ss_thinning thinning;
    ss_write_back write_back;
    size_t segment_limit;
    int64_t failed_at;   /* when the rounds that have failed in a row began; 0 when the last did not */
    bool needs_keyframe; /* what the tail holds follows a gap */
    bool broken;         /* it has given up, so the events stay in the tail */
    ss_piece pieces[SS_MAX_CHUNKS];
} ss_drain;

ss_status ss_drain_start(ss_session *session, ss_error *err);
/* Once no thread writes any more: drains the rest, seals the last segment and removes the tail. */
void ss_drain_stop(ss_session *session);
void ss_drain_release(ss_drain *drain);

#endif
