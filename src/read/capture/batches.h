/* batches.h - walks a process's segments and then its tail, one batch at a time, and notices what is missing. */
#ifndef SS_READ_CAPTURE_BATCHES_H
#define SS_READ_CAPTURE_BATCHES_H

#include "read/capture/decoder.h"

typedef struct ss_batch_walk {
    ss_capture *capture;

    /* The latest batch: by thread, then in the order written. */
    SS_VEC(ss_stored_piece) pieces;
    /* When set, events were lost before this batch, and `keyframe` says what was alive after them. */
    bool resumes;
    ss_buffer keyframe;

    size_t next_segment;
    size_t unwanted_segments; /* at the end; with any, the tail is not wanted either */
    ss_record_reader records;
    uint64_t batches; /* the number of the last one read */
    bool in_step;     /* nothing is missing since the last keyframe */
    bool finished;
    ss_map positions; /* by thread: how far its events have been read */
    ss_compression compression;
    ss_buffer file, directory, pattern, noise;
} ss_batch_walk;

/* Before the first batch: leaves out the segments that hold nothing from `begin` to `end`. */
void ss_batch_walk_narrow(ss_batch_walk *walk, ss_time begin, ss_time end);
/* Sets *found to false after the last batch. What is missing becomes a flaw of the process. */
ss_status ss_batch_next(ss_batch_walk *walk, bool *found, ss_error *err);
/* Call it when the batch did not decode. Later batches are ignored until the next keyframe. */
void ss_batch_reject(ss_batch_walk *walk);
void ss_batch_walk_release(ss_batch_walk *walk);

typedef SS_VEC(ss_event) ss_events;

/* keyframe.c. For a batch that resumes: the GAP, the live blocks, and the open ranges, outermost first. */
ss_status ss_keyframe_events(const ss_batch_walk *walk, ss_events *events, ss_error *err);

#endif
