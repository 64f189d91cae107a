/* A capture's events in time order: each batch's threads, merged. */
#include "read/capture/keyframe.h"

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
    ss_events resumed;
    ss_detail_store *details;
    ss_event events[EVENTS_PER_READ];
} reading;

static void close_reading(void *opaque)
{
    reading *self = opaque;
    ss_batch_walk_release(&self->walk);
    ss_vec_release(&self->streams);
    ss_vec_release(&self->resumed);
    free(self->details);
    free(self);
}

/* Since the capture was opened, a running job has added definitions, and its size cap may have deleted a finished
 * worker's folder. Reading then says that the events are gone. */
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
    if ((wanted & SS_WANT_DETAILS) && !(self->details = calloc(1, sizeof *self->details))) {
        close_reading(self);
        return ss_fail_nomem(err);
    }
    *out = self;
    return SS_OK;
}

static ss_status start_streams(reading *self, ss_error *err)
{
    const ss_stored_piece *pieces = self->walk.pieces.items;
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

/* The stream whose next event is earliest, and how far it may run before another's turn. NULL when the batch is over.
 */
static ss_decoder *earliest_stream(reading *self, uint64_t *until)
{
    ss_decoder *earliest = NULL;
    *until = UINT64_MAX;
    for (size_t i = 0; i < self->streams.count;) {
        thread_stream *stream = &self->streams.items[i];
        ss_decoder *decoder = &stream->decoder;
        while (!decoder->ready && !decoder->damaged && stream->next_piece < stream->end_piece)
            ss_decoder_start(decoder, self->walk.capture, &self->walk.pieces.items[stream->next_piece++], NULL);
        if (decoder->damaged) {
            ss_batch_reject(&self->walk);
            self->streams.count = 0;
            return NULL;
        }
        if (!decoder->ready) {
            *stream = self->streams.items[--self->streams.count];
            continue;
        }
        bool is_earliest = !earliest || decoder->time < earliest->time;
        const ss_decoder *other = is_earliest ? earliest : decoder;
        if (other)
            *until = SS_MIN(*until, other->time);
        if (is_earliest)
            earliest = decoder;
        i++;
    }
    return earliest;
}

static size_t decode_some(reading *self)
{
    if (self->details)
        self->details->detail_count = self->details->argument_count = self->details->value_count = 0;
    size_t count = 0;
    while (count < EVENTS_PER_READ && !ss_detail_store_is_full(self->details)) {
        uint64_t until;
        ss_decoder *decoder = earliest_stream(self, &until);
        if (!decoder)
            break;
        count += ss_decode(decoder, until, self->events + count, EVENTS_PER_READ - count, self->details);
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

static void release(void *state)
{
    ss_capture *capture = state;
    ss_vec_release(&capture->names);
    ss_vec_release(&capture->stacks);
    ss_vec_release(&capture->segments);
    ss_buffer_release(&capture->tail);
}

const ss_source ss_capture_source = {open_reading, read_events, close_reading, release};
