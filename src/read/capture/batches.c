#include "read/capture/batches.h"

#include "base/search.h"
#include "capture/losses.h"
#include "read/lookup.h"

static const char *segment_name(const ss_batch_walk *walk)
{
    return walk->next_segment ? ss_path_base(walk->capture->segments.items[walk->next_segment - 1].path) : "the tail";
}

void ss_batch_reject(ss_batch_walk *walk)
{
    walk->in_step = false;
    walk->pieces.count = 0;
    ss_process_add_flaw(walk->capture->process, "%s is damaged, which leaves a gap in the events", segment_name(walk));
}

static int compare_pieces(const void *left, const void *right)
{
    const ss_stored_piece *a = left;
    const ss_stored_piece *b = right;
    return a->thread != b->thread ? SS_COMPARE(a->thread, b->thread) : SS_COMPARE(a->serial, b->serial);
}

static bool is_known_thread(const ss_batch_walk *walk, uint64_t thread)
{
    return thread && thread <= walk->capture->process->threads.count;
}

static bool read_pieces(ss_batch_walk *walk)
{
    ss_scanner directory = ss_scanner_over(walk->directory.bytes, walk->directory.length);
    ss_scanner pattern = ss_scanner_over(walk->pattern.bytes, walk->pattern.length);
    ss_scanner noise = ss_scanner_over(walk->noise.bytes, walk->noise.length);
    while (ss_scan_left(&directory)) {
        uint64_t thread = ss_scan_varint(&directory);
        ss_stored_piece piece = {.thread = (uint32_t)thread, .serial = ss_scan_varint(&directory)};
        piece.begin = ss_scan_varint(&directory);
        piece.skip = (size_t)ss_scan_varint(&directory);
        piece.pattern = ss_scan_bytes(&pattern, ss_scan_varint(&directory));
        piece.noise = ss_scan_bytes(&noise, ss_scan_varint(&directory));
        if (directory.failed || pattern.failed || noise.failed || !is_known_thread(walk, thread))
            return false;
        ss_allocated(walk->capture->process, ss_vec_push(&walk->pieces, piece));
        uint64_t *position = ss_slot(walk->capture->process, &walk->positions, piece.thread);
        *position = SS_MAX(*position, ss_operator_id(piece.serial, ss_scan_left(&piece.pattern)));
    }
    return true;
}

static bool read_batch(ss_batch_walk *walk, ss_scanner payload)
{
    if (ss_scan_varint(&payload) != walk->batches + 1 || !ss_unpack(&walk->compression, &payload, &walk->directory) ||
        !ss_unpack(&walk->compression, &payload, &walk->pattern) ||
        !ss_unpack(&walk->compression, &payload, &walk->noise) || !read_pieces(walk)) {
        ss_batch_reject(walk);
        return false;
    }
    walk->batches++;
    return true;
}

static void read_keyframe(ss_batch_walk *walk, ss_scanner payload)
{
    uint64_t batches_before = ss_scan_varint(&payload);
    if (batches_before == walk->batches && (walk->in_step || !batches_before)) {
        walk->in_step = true;
        return;
    }
    /* A gap that the recorder has marked is reported with its cause. */
    if ((walk->in_step || !walk->batches) &&
        !ss_process_property(walk->capture->process, ss_loss_property(SS_LOSS_EVENTS)))
        ss_capture_report_gap(walk->capture, segment_name(walk));
    walk->batches = batches_before;
    walk->resumes = walk->in_step = ss_unpack(&walk->compression, &payload, &walk->keyframe);
}

static ss_status open_segment(ss_batch_walk *walk, ss_error *err)
{
    const ss_segment_file *segment = &walk->capture->segments.items[walk->next_segment++];
    ss_status status = ss_capture_read_file(walk->capture, segment->path, segment->size, &walk->file, err);
    if (status == SS_ERR_VERSION || status == SS_ERR_NOMEM)
        return ss_error_prefix(err, status, "%s: ", segment->path);
    walk->records = ss_capture_records(&walk->file);
    return SS_OK;
}

/* The time of its keyframe, or INT64_MIN when that cannot be read. */
static ss_time start_of_segment(ss_batch_walk *walk, size_t index)
{
    walk->next_segment = index;
    unsigned type = 0;
    ss_scanner payload = {0};
    bool is_read = open_segment(walk, NULL) == SS_OK;
    while (is_read && type != SS_RECORD_KEYFRAME)
        is_read = ss_record_next(&walk->records, &type, &payload);
    ss_scan_varint(&payload);
    if (!is_read || !ss_unpack(&walk->compression, &payload, &walk->keyframe))
        return INT64_MIN;
    ss_scanner keyframe = ss_scanner_over(walk->keyframe.bytes, walk->keyframe.length);
    return ss_capture_time(walk->capture, ss_scan_varint(&keyframe));
}

static size_t count_segments_begun_by(ss_batch_walk *walk, ss_time time)
{
    return ss_bisect(i, walk->capture->segments.count, start_of_segment(walk, i) <= time);
}

void ss_batch_walk_narrow(ss_batch_walk *walk, ss_time begin, ss_time end)
{
    size_t begun = count_segments_begun_by(walk, begin);
    walk->unwanted_segments = walk->capture->segments.count - count_segments_begun_by(walk, end);
    walk->next_segment = begun ? begun - 1 : 0;
    walk->records = (ss_record_reader){0};
    if (walk->next_segment)
        walk->batches = UINT64_MAX; /* the walk then resumes at the keyframe, and reports no gap */
}

/* The next batch of the open segment. A torn record at its end is no loss: the tail still holds those events. */
static bool next_in_segment(ss_batch_walk *walk)
{
    unsigned type;
    ss_scanner payload;
    while (ss_record_next(&walk->records, &type, &payload)) {
        if (type == SS_RECORD_KEYFRAME)
            read_keyframe(walk, payload);
        else if (type == SS_RECORD_BATCH && walk->in_step && read_batch(walk, payload))
            return true;
        else if (type == SS_RECORD_BATCH && walk->records.skipped)
            ss_batch_reject(walk);
    }
    return false;
}

static void add_tail_chunk(ss_batch_walk *walk, const ss_chunk *chunk)
{
    uint32_t commit = ss_chunk_commit(chunk);
    size_t pattern_bytes = commit & 0xffff;
    size_t noise_bytes = (size_t)(commit >> 16) * 2;
    uint64_t serial = atomic_load(&chunk->serial);
    const uint64_t *position = ss_map_get(&walk->positions, chunk->thread);
    if (!serial || !pattern_bytes || (position && *position >= ss_operator_id(serial, pattern_bytes)))
        return;
    if (pattern_bytes + noise_bytes > sizeof chunk->bytes || !is_known_thread(walk, chunk->thread)) {
        walk->in_step = false;
        return;
    }
    ss_stored_piece piece = {chunk->thread,
                             serial,
                             (uint64_t)chunk->begin,
                             position && *position >> 16 == serial ? *position & 0xffff : 0,
                             ss_scanner_over(chunk->bytes, pattern_bytes),
                             ss_scanner_over(chunk->bytes + sizeof chunk->bytes - noise_bytes, noise_bytes)};
    walk->capture->process->out_of_memory |= !ss_vec_push(&walk->pieces, piece);
}

static bool read_tail(ss_batch_walk *walk)
{
    const ss_capture *capture = walk->capture;
    const ss_buffer *tail = &capture->tail;
    bool has_tail = tail->length >= sizeof(ss_tail_header);
    uint64_t expected = has_tail ? atomic_load(&((const ss_tail_header *)tail->bytes)->batches) : capture->batches;
    if (walk->batches < expected || !walk->batches) {
        ss_process_add_flaw(capture->process, SS_LAST_EVENTS_MISSING);
        return false;
    }
    walk->next_segment = 0;
    if (!walk->in_step)
        return false;
    for (size_t at = sizeof(ss_tail_header); at + sizeof(ss_chunk) <= tail->length; at += sizeof(ss_chunk))
        add_tail_chunk(walk, (const ss_chunk *)(tail->bytes + at));
    if (!walk->in_step)
        ss_batch_reject(walk);
    return walk->in_step && has_tail;
}

ss_status ss_batch_next(ss_batch_walk *walk, bool *found, ss_error *err)
{
    walk->pieces.count = 0;
    walk->resumes = false;
    *found = false;
    while (!walk->finished && !(*found = next_in_segment(walk))) {
        if (walk->next_segment + walk->unwanted_segments < walk->capture->segments.count) {
            SS_TRY(open_segment(walk, err));
        } else {
            walk->finished = true;
            *found = !walk->unwanted_segments && read_tail(walk);
        }
    }
    ss_vec_sort(&walk->pieces, compare_pieces);
    return ss_process_check(walk->capture->process, err);
}

void ss_batch_walk_release(ss_batch_walk *walk)
{
    ss_vec_release(&walk->pieces);
    ss_map_release(&walk->positions);
    ss_compression_release(&walk->compression);
    ss_buffer_release(&walk->keyframe);
    ss_buffer_release(&walk->file);
    ss_buffer_release(&walk->directory);
    ss_buffer_release(&walk->pattern);
    ss_buffer_release(&walk->noise);
}
