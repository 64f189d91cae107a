#include "record/drain.h"

#include "base/units.h"
#include "record/quiet_thread.h"
#include "record/session.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

enum {
    SEGMENT_SIZE = 1 << 20,
    OPENINGS_PER_SEGMENT = 8, /* so that keyframes stay a small share however many blocks are alive */
    LARGE_BUFFER = 4 << 20,
    WAKE_MS = 250,
    STORE_NS = 1000000000,
    SEGMENTS_PER_CAP = 64
};

static void add_record(ss_drain *drain, ss_record_type type)
{
    uint8_t *room = ss_buffer_reserve(&drain->output, drain->payload.length + SS_RECORD_OVERHEAD);
    drain->output.failed |= drain->payload.failed;
    if (room)
        drain->output.length += ss_record_write(room, type, drain->payload.bytes, drain->payload.length);
    drain->payload.length = 0;
}

static ss_status append_to_segment(ss_session *session, ss_error *err)
{
    ss_drain *drain = &session->drain;
    size_t length = drain->output.length;
    drain->output.length = 0;
    if (drain->output.failed)
        return ss_fail_nomem(err);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%06" PRIu64 SS_SEGMENT_SUFFIX, session->folder, drain->segments);
    SS_TRY(ss_store_bytes(path, drain->segment_size ? 0 : O_CREAT | O_EXCL, drain->segment_size, drain->output.bytes,
                          length, err));
    drain->segment_size += length;
    drain->written += length;
    return SS_OK;
}

static void add_new_definitions(ss_session *session)
{
    ss_drain *drain = &session->drain;
    const ss_log *log = &session->definitions.log;
    size_t length = atomic_load(&log->length);
    if (length == drain->definitions_written)
        return;
    ss_buffer fresh = {log->file.bytes + drain->definitions_written, length - drain->definitions_written};
    ss_pack(&drain->compression, &fresh, &drain->payload);
    add_record(drain, SS_RECORD_DEFINITIONS);
    drain->definitions_written = length;
}

static size_t pattern_bytes(const ss_piece *piece)
{
    return piece->commit & 0xffff;
}

static size_t noise_bytes(const ss_piece *piece)
{
    return (size_t)(piece->commit >> 16) * 2;
}

/* The batch that opens a segment has no new events: it only shows what each thread has open. */
static bool is_in_batch(const ss_piece *piece, bool opens_segment)
{
    return opens_segment ? !piece->full : pattern_bytes(piece) > piece->drained;
}

/* A chunk is stored from its start, with how much of it earlier batches held, since it only decodes from there. */
static void add_piece(ss_drain *drain, const ss_chunk *chunk, const ss_piece *piece, size_t drained)
{
    const uint64_t fields[] = {chunk->thread, atomic_load(&chunk->serial), (uint64_t)chunk->begin,
                               drained,       pattern_bytes(piece),        noise_bytes(piece)};
    for (size_t i = 0; i < SS_COUNT(fields); i++)
        ss_buffer_varint(&drain->directory, fields[i]);
    ss_buffer_append(&drain->pattern, chunk->bytes, pattern_bytes(piece));
}

/* All but the noise itself, whose length it returns. */
static size_t begin_batch(ss_session *session, size_t count, bool opens_segment)
{
    ss_drain *drain = &session->drain;
    size_t noise = 0;
    drain->directory.length = drain->pattern.length = 0;
    for (const ss_piece *piece = drain->pieces; piece < drain->pieces + count; piece++) {
        if (!is_in_batch(piece, opens_segment))
            continue;
        add_piece(drain, ss_tail_chunk(&session->tail, piece->index), piece,
                  opens_segment ? pattern_bytes(piece) : piece->drained);
        noise += noise_bytes(piece);
    }
    ss_buffer_varint(&drain->payload, ++drain->batches);
    ss_pack_uncompressed(&drain->directory, &drain->payload);
    ss_pack(&drain->compression, &drain->pattern, &drain->payload);
    ss_buffer_varint(&drain->payload, noise);
    ss_buffer_varint(&drain->payload, noise); /* packed, it would be a quarter smaller at several times the cost */
    return noise;
}

/* The noise is nearly all of it, so that goes straight from the chunks into the record. */
static void add_batch(ss_session *session, size_t count, bool opens_segment)
{
    ss_drain *drain = &session->drain;
    size_t noise = begin_batch(session, count, opens_segment);
    size_t head = drain->payload.length;
    drain->payload.length = 0;
    drain->output.failed |= drain->payload.failed;
    uint8_t *record = ss_buffer_reserve(&drain->output, head + noise + SS_RECORD_OVERHEAD);
    if (!record)
        return;
    uint8_t *at = mempcpy(ss_record_open(record, SS_RECORD_BATCH, head + noise), drain->payload.bytes, head);
    for (const ss_piece *piece = drain->pieces; piece < drain->pieces + count; piece++) {
        const ss_chunk *chunk = ss_tail_chunk(&session->tail, piece->index);
        if (is_in_batch(piece, opens_segment))
            at = mempcpy(at, chunk->bytes + sizeof chunk->bytes - noise_bytes(piece), noise_bytes(piece));
    }
    drain->output.length += ss_record_seal(record, at);
}

/* Under the state lock. */
static void take_keyframe(ss_session *session)
{
    ss_buffer *keyframe = &session->drain.keyframe;
    keyframe->length = 0;
    ss_buffer_varint(keyframe, (uint64_t)session->state_time);
    ss_ledger_encode_blocks(&session->ledger, keyframe);
    ss_open_ranges_encode(&session->ranges, keyframe);
}

static ss_status open_segment(ss_session *session, size_t piece_count, ss_error *err)
{
    ss_drain *drain = &session->drain;
    drain->segments++;
    drain->segment_size = 0;
    drain->definitions_written = sizeof(ss_file_header);
    ss_file_header header = ss_file_header_current();
    ss_buffer_append(&drain->output, &header, sizeof header);
    add_new_definitions(session);
    ss_buffer_varint(&drain->payload, drain->batches);
    ss_pack(&drain->compression, &drain->keyframe, &drain->payload);
    add_record(drain, SS_RECORD_KEYFRAME);
    add_batch(session, piece_count, true);
    drain->opening_size = drain->output.length;
    return append_to_segment(session, err);
}

static void account_for_buffers(ss_drain *drain)
{
    ss_buffer *buffers[] = {&drain->directory, &drain->pattern, &drain->keyframe, &drain->payload, &drain->output};
    size_t memory = 0;
    for (size_t i = 0; i < SS_COUNT(buffers); i++) {
        if (buffers[i]->capacity > LARGE_BUFFER)
            ss_buffer_release(buffers[i]);
        memory += buffers[i]->capacity;
    }
    atomic_store(&drain->memory, memory);
}

/* Large keyframes make for large segments, but several must still fit under the cap. */
static bool is_segment_full(const ss_session *session)
{
    const ss_drain *drain = &session->drain;
    size_t most = drain->opening_size + (size_t)session->own_share / SEGMENTS_PER_CAP;
    return drain->segment_size >=
           SS_MAX(drain->segment_limit, SS_MIN(OPENINGS_PER_SEGMENT * drain->opening_size, most));
}

static ss_status drain_once(ss_session *session, bool last, ss_error *err)
{
    ss_drain *drain = &session->drain;
    bool rolls = !last && is_segment_full(session);
    ss_lock_state(session);
    size_t count = ss_tail_cut(&session->tail, drain->pieces);
    ss_cap_note_peaks(&session->cap, &session->ledger, drain->segments);
    if (rolls)
        take_keyframe(session);
    ss_unlock_state(session);

    add_new_definitions(session);
    add_batch(session, count, false);
    if (rolls || last)
        add_record(drain, SS_RECORD_CLOSE);
    ss_cap_hold(session, drain->output.length + (rolls ? drain->opening_size : 0));
    SS_TRY(append_to_segment(session, err));
    if (rolls)
        SS_TRY(open_segment(session, count, err));
    ss_tail_drained(&session->tail, drain->pieces, count, drain->batches);
    account_for_buffers(drain);
    return SS_OK;
}

/* Without shared mappings, only what has been written out survives a kill. */
static ss_status store_logs(ss_session *session, ss_error *err)
{
    pthread_mutex_lock(&session->definitions.lock);
    ss_status status = ss_log_flush(&session->definitions.log, err);
    pthread_mutex_unlock(&session->definitions.lock);
    SS_TRY(status);
    pthread_mutex_lock(&session->steps.lock);
    status = ss_log_flush(&session->steps.log, err);
    pthread_mutex_unlock(&session->steps.lock);
    return status;
}

static ss_status do_round(ss_session *session, ss_tail_news news, ss_error *err)
{
    ss_drain *drain = &session->drain;
    ss_write_waiting_blocks(session); /* should their thread be stuck */
    ss_clock_calibrate(&session->clock);
    int64_t now = ss_clock_now(&session->clock);
    bool store_is_due = session->tail.file.is_private && now - drain->stored_at >= STORE_NS;
    if (store_is_due) {
        drain->stored_at = now;
        SS_TRY(store_logs(session, err));
    }
    bool sends = ss_write_back_is_due(&drain->write_back, session->folder, &session->steps.log, now);
    if (sends) {
        ss_write_back_log(&session->definitions.log);
        ss_write_back_log(&session->steps.log);
    }
    /* Events go by way of a segment: a thread would have to wait for a page of the tail that is being sent. */
    if (news == SS_TAIL_FILLED || store_is_due || sends)
        SS_TRY(drain_once(session, false, err));
    if (!atomic_load(&session->failed))
        SS_TRY(ss_thinning_advance(&drain->thinning, &session->steps,
                                   ss_cap_share_of_log(&session->cap, session->max_size), err));
    ss_cap_hold(session, 0);
    return SS_OK;
}

static void *run(void *argument)
{
    ss_session *session = argument;
    ss_drain *drain = &session->drain;
    ss_error err;
    ss_tail_news news;
    while (!drain->broken &&
           (news = ss_tail_wait(&session->tail, drain->thinning.pass ? 0 : WAKE_MS)) != SS_TAIL_CLOSING) {
        drain->broken = do_round(session, news, &err) != SS_OK;
        if (drain->broken)
            ss_session_fail(session, &err);
        if (atomic_load(&session->failed))
            ss_thinning_abandon(&drain->thinning);
    }
    ss_thinning_abandon(&drain->thinning);
    return NULL;
}

ss_status ss_drain_start(ss_session *session, ss_error *err)
{
    ss_drain *drain = &session->drain;
    const char *setting = getenv("STEPSCOPE_SEGMENT_SIZE");
    int64_t limit = SS_MIN((int64_t)SEGMENT_SIZE, session->own_share / SEGMENTS_PER_CAP);
    if (setting && !ss_parse_bytes(setting, &limit))
        return ss_fail(err, SS_ERR_USAGE, "STEPSCOPE_SEGMENT_SIZE must be a size such as 4M, not '%s'", setting);
    drain->segment_limit = (size_t)limit;
    take_keyframe(session);
    SS_TRY(open_segment(session, 0, err));
    SS_TRY(store_logs(session, err));

    if (!ss_start_quiet_thread(&drain->thread, "stepscope", run, session))
        return ss_fail_errno(err, "cannot start a thread");
    return SS_OK;
}

void ss_drain_stop(ss_session *session)
{
    ss_tail_close(&session->tail);
    pthread_join(session->drain.thread, NULL);
    ss_error err;
    if (!session->drain.broken && drain_once(session, true, &err) != SS_OK) {
        session->drain.broken = true;
        ss_session_fail(session, &err);
    }
    if (!session->drain.broken)
        ss_mapped_file_trim(&session->tail.file, 0);
    ss_cap_close(session);
}

void ss_drain_release(ss_drain *drain)
{
    ss_compression_release(&drain->compression);
    ss_buffer_release(&drain->directory);
    ss_buffer_release(&drain->pattern);
    ss_buffer_release(&drain->keyframe);
    ss_buffer_release(&drain->payload);
    ss_buffer_release(&drain->output);
}
