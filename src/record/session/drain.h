/* drain.h - the background thread. It moves events from the tail into segments, enforces the size cap and calibrates
 * the clock. After a failed write it keeps trying for as long as the job runs. */
#ifndef SS_RECORD_SESSION_DRAIN_H
#define SS_RECORD_SESSION_DRAIN_H

#include "capture/compression.h"
#include "record/session/cap.h"
#include "record/session/thinning.h"
#include "record/session/write_back.h"
#include "record/store/recording.h"

/* How far the segments have been written. */
typedef struct ss_drain_place {
    uint64_t batches, segments;
    size_t segment_size, opening_size;
    size_t definitions_written;
} ss_drain_place;

typedef struct ss_drain {
    ss_recording *recording;
    ss_cap *cap;
    pthread_t thread;
    ss_compression compression;
    ss_buffer directory, pattern, keyframe, payload, output;
    size_t memory; /* held by those buffers */
    ss_drain_place place;
    uint64_t written;
    int64_t stored_at; /* when private memory was last written out */
    ss_thinning thinning;
    ss_write_back write_back;
    size_t segment_limit;
    int64_t failed_at;      /* when the present series of failed rounds began; 0 after a good round */
    bool needs_keyframe;    /* there has been a gap, and no segment has been opened since */
    bool broken;            /* it has given up, so the events stay in the tail */
    unsigned stated_losses; /* the kinds that the capture already has a property for */
    bool has_reported_gap;  /* on stderr */
    ss_error first_failure; /* of a write; empty until then */
    ss_error last_failure;  /* what stopped the recording, once its `failed` is set */
    ss_piece pieces[SS_MAX_CHUNKS];
} ss_drain;

ss_status ss_drain_start(ss_drain *drain, ss_recording *recording, ss_cap *cap, ss_error *err);
/* Call it once no thread writes any more. It logs the last slice, closes the last segment and removes the tail. */
void ss_drain_stop(ss_drain *drain);
void ss_drain_release(ss_drain *drain);

#endif
