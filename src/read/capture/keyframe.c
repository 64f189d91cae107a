/* The events that bring a reader up to date after a gap. */
#include "read/capture/batches.h"
#include "read/lookup.h"

static void add_blocks(const ss_capture *capture, ss_scanner *keyframe, ss_time time, ss_events *events)
{
    ss_block block = {.reserved = SS_UNKNOWN, .flags = SS_BLOCK_RESUMED};
    uint64_t birth = 0;
    for (uint64_t left = ss_scan_varint(keyframe); left && !keyframe->failed; left--) {
        block.id += (uint64_t)ss_scan_signed(keyframe);
        block.address += (uint64_t)ss_scan_signed(keyframe);
        birth += (uint64_t)ss_scan_signed(keyframe);
        block.birth = ss_capture_time(capture, birth);
        block.bytes = ss_capture_value(ss_scan_varint(keyframe));
        block.stack = ss_capture_stack(capture, ss_scan_varint(keyframe));
        block.label = ss_capture_name(capture, ss_scan_varint(keyframe));
        block.device = (ss_device)ss_scan_varint(keyframe);
        block.origin = (uint8_t)(ss_scan_varint(keyframe) % SS_ORIGIN_COUNT);
        block.owner = (uint8_t)(ss_scan_varint(keyframe) % SS_OWNER_COUNT);
        if (!keyframe->failed)
            ss_allocated(capture->process, ss_vec_push(events, (ss_event){time, 0, SS_EVENT_ALLOC, .block = block}));
    }
}

static void add_range(ss_process *process, ss_events *events, ss_time time, uint32_t thread, ss_range range)
{
    range.flags |= SS_RANGE_RESUMED;
    range.detail = NULL;
    range.begin = SS_MIN(range.begin, time);
    ss_allocated(process, ss_vec_push(events, (ss_event){time, thread, SS_EVENT_BEGIN, .range = range}));
}

static void add_keyed_ranges(const ss_capture *capture, ss_scanner *keyframe, ss_time time, ss_events *events)
{
    for (uint64_t left = ss_scan_varint(keyframe); left && !keyframe->failed; left--) {
        ss_range range = {.id = ss_scan_varint(keyframe) | SS_KEYED_RANGE_BIT, .sequence = SS_UNKNOWN};
        range.begin = ss_capture_time(capture, ss_scan_varint(keyframe));
        uint64_t thread = ss_scan_varint(keyframe);
        range.stack = ss_capture_stack(capture, ss_scan_varint(keyframe));
        range.category = (uint8_t)(ss_scan_varint(keyframe) % SS_CATEGORY_COUNT);
        range.flags = ss_scan_varint(keyframe) & (SS_STORED_ASYNC | SS_STORED_OWN_API);
        ss_scanner name = ss_scan_counted(keyframe);
        range.name = ss_process_intern(capture->process, (const char *)name.at, ss_scan_left(&name));
        if (!keyframe->failed && thread && thread <= capture->process->threads.count)
            add_range(capture->process, events, time, (uint32_t)thread - 1, range);
    }
}

static void add_open_operators(const ss_batch_walk *walk, ss_time time, ss_events *events)
{
    ss_range open[SS_MAX_DEPTH];
    ss_decoder decoder;
    SS_VEC_EACH (const ss_stored_piece, piece, &walk->pieces) {
        ss_decoder_start(&decoder, walk->capture, piece, open);
        for (size_t i = 0; i < decoder.depth && !decoder.damaged; i++)
            add_range(walk->capture->process, events, time, piece->thread - 1, open[i]);
    }
}

static int compare_beginnings(const void *left, const void *right)
{
    const ss_range *a = &((const ss_event *)left)->range;
    const ss_range *b = &((const ss_event *)right)->range;
    return a->begin != b->begin ? SS_COMPARE(a->begin, b->begin) : SS_COMPARE(a->id, b->id);
}

ss_status ss_keyframe_events(const ss_batch_walk *walk, ss_events *events, ss_error *err)
{
    const ss_capture *capture = walk->capture;
    ss_scanner keyframe = ss_scanner_over(walk->keyframe.bytes, walk->keyframe.length);
    ss_time time = ss_capture_time(capture, ss_scan_varint(&keyframe));
    events->count = 0;
    if (!ss_vec_extend(&capture->process->threads, 1) || !ss_vec_push(events, (ss_event){time, 0, SS_EVENT_GAP}))
        return ss_fail_nomem(err);
    add_blocks(capture, &keyframe, time, events);
    size_t first_range = events->count;
    add_keyed_ranges(capture, &keyframe, time, events);
    add_open_operators(walk, time, events);
    qsort(events->items + first_range, events->count - first_range, sizeof(ss_event), compare_beginnings);
    return ss_process_check(capture->process, err);
}
