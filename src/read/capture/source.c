/* A capture's events in time order: each batch's threads, merged. */
#include "base/min_heap.h"
#include "read/capture/batches.h"

_Static_assert((int)SS_STORED_ASYNC == SS_RANGE_ASYNC && (int)SS_STORED_OWN_API == SS_RANGE_OWN_API &&
                   (int)SS_STORED_INTEGERS == SS_ARGUMENT_INTEGERS && SS_STORED_WRITE >> 2 == SS_ACCESS_WRITE,
               "flags and kinds are used as they are stored");

enum { EVENTS_PER_READ = 256 };

typedef struct thread_stream {
    ss_decoder decoder;
    size_t next_piece, end_piece;
} thread_stream;

typedef struct reading {
    ss_batch_walk walk;
    SS_VEC(thread_stream) streams;
    ss_min_heap waiting; /* the streams that have an event, by its time */
    size_t lined_up;     /* how many of the streams have been started */
    bool skips_inner;
    ss_events resumed;
    ss_detail_store *details;
    ss_event events[EVENTS_PER_READ];
} reading;

static void close_reading(void *opaque)
{
    reading *self = opaque;
    ss_batch_walk_release(&self->walk);
    ss_vec_release(&self->streams);
    ss_vec_release(&self->waiting);
    ss_vec_release(&self->resumed);
    free(self->details);
    free(self);
}

/* A running job may have added definitions since the capture was opened. Its size cap may also have deleted a finished
 * worker's folder; reading then reports the events as missing. */
static ss_status catch_up_with_job(ss_capture *capture, ss_error *err)
{
    ss_status status = ss_capture_find_event_files(capture, err);
    if (status == SS_OK)
        status = ss_capture_read_definitions(capture, err);
    if (status == SS_OK || ss_capture_has_file(capture, SS_DEFINITIONS_FILE))
        return status;
    capture->segments.count = 0;
    return ss_process_check(capture->process, err);
}

static ss_status open_reading(ss_process *process, unsigned wanted, void **out, ss_error *err)
{
    ss_capture *capture = process->source_state;
    if (!capture->has_files)
        SS_TRY(catch_up_with_job(capture, err));
    reading *self = calloc(1, sizeof *self);
    if (!self)
        return ss_fail_nomem(err);
    self->walk.capture = capture;
    self->skips_inner = wanted & SS_SKIP_INNER;
    if ((wanted & SS_WANT_DETAILS) && !(self->details = calloc(1, sizeof *self->details))) {
        close_reading(self);
        return ss_fail_nomem(err);
    }
    *out = self;
    return SS_OK;
}

/* Moves the stream to its next event. False when it is damaged, which ends the batch. */
static bool line_up(reading *self, size_t index)
{
    thread_stream *stream = &self->streams.items[index];
    ss_decoder *decoder = &stream->decoder;
    while (!decoder->ready && !decoder->damaged && stream->next_piece < stream->end_piece)
        ss_decoder_start(decoder, self->walk.capture, &self->walk.pieces.items[stream->next_piece++], NULL);
    decoder->skips_inner = self->skips_inner;
    if (decoder->damaged) {
        ss_batch_reject(&self->walk);
        self->waiting.count = 0;
    } else if (decoder->ready) {
        self->walk.capture->process->out_of_memory |=
            !ss_min_heap_push(&self->waiting, (ss_pair){decoder->time, index});
    }
    return !decoder->damaged;
}

static ss_status start_streams(reading *self, ss_error *err)
{
    const ss_stored_piece *pieces = self->walk.pieces.items;
    self->streams.count = self->lined_up = 0;
    for (size_t i = 0; i < self->walk.pieces.count; i++) {
        if (!i || pieces[i].thread != pieces[i - 1].thread) {
            if (!ss_vec_add(&self->streams))
                return ss_fail_nomem(err);
            ss_vec_last(&self->streams)->next_piece = i;
        }
        ss_vec_last(&self->streams)->end_piece = i + 1;
    }
    return SS_OK;
}

static size_t decode_some(reading *self)
{
    if (self->details)
        self->details->detail_count = self->details->argument_count = self->details->value_count = 0;
    size_t count = 0;
    while (self->lined_up < self->streams.count)
        if (!line_up(self, self->lined_up++))
            self->streams.count = 0;
    while (self->waiting.count && count < EVENTS_PER_READ && !ss_detail_store_is_full(self->details)) {
        size_t earliest = (size_t)ss_min_heap_pop(&self->waiting).value;
        uint64_t until = self->waiting.count ? self->waiting.items->key : UINT64_MAX;
        count += ss_decode(&self->streams.items[earliest].decoder, until, self->events + count, EVENTS_PER_READ - count,
                           self->details);
        line_up(self, earliest);
    }
    return count;
}

static ss_status read_events(void *opaque, ss_event **events, size_t *count, ss_error *err)
{
    reading *self = opaque;
    *events = self->events;
    while (!(*count = decode_some(self))) {
        bool found;
        SS_TRY(ss_batch_next(&self->walk, &found, err));
        if (!found)
            return SS_OK;
        SS_TRY(start_streams(self, err));
        if (self->walk.resumes) {
            SS_TRY(ss_keyframe_events(&self->walk, &self->resumed, err));
            *events = self->resumed.items;
            *count = self->resumed.count;
            return SS_OK;
        }
    }
    ss_process *process = self->walk.capture->process;
    process->end = SS_MAX(process->end, self->events[*count - 1].time);
    return SS_OK;
}

static void narrow(void *opaque, ss_time begin, ss_time end)
{
    ss_batch_walk_narrow(&((reading *)opaque)->walk, begin, end);
}

static void release(void *state)
{
    ss_capture *capture = state;
    ss_vec_release(&capture->names);
    ss_vec_release(&capture->stacks);
    ss_vec_release(&capture->is_aten);
    ss_vec_release(&capture->segments);
    ss_buffer_release(&capture->tail);
}

const ss_source ss_capture_source = {open_reading, read_events, close_reading, release, narrow};
