/* Names, stacks, threads and properties: from their log, or from the copy in each segment when that is damaged. */
#include "base/secrets.h"
#include "read/capture/state.h"
#include "read/lookup.h"

static bool read_id(ss_scanner *payload, size_t *id)
{
    *id = (size_t)ss_scan_varint(payload);
    return *id && *id < SS_MAX_DEFINITION_ID;
}

static void read_property(ss_process *process, ss_scanner payload)
{
    ss_arena scratch = {0};
    const char *key = ss_copy_text(&scratch, &payload);
    const char *value = ss_copy_text(&scratch, &payload);
    if (!ss_allocated(process, key && value))
        key = value = "";
    ss_buffer hidden = {0};
    if (strcmp(key, "command") == 0) /* an earlier release stored secrets */
        value = ss_hide_secrets(value, &hidden);
    else if (strchr(key, '.'))
        value = ss_hide_secrets_in_value(key, value, &hidden);
    if (!payload.failed)
        ss_process_set_property(process, key, value);
    ss_buffer_release(&hidden);
    ss_arena_release(&scratch);
}

static void read_name(ss_capture *capture, ss_scanner payload)
{
    size_t id;
    if (!read_id(&payload, &id) || ss_capture_name(capture, id))
        return;
    ss_scanner text = ss_scan_counted(&payload);
    if (!ss_allocated(capture->process,
                      ss_vec_extend(&capture->is_aten, id + 1) && ss_vec_extend(&capture->names, id + 1)))
        return;
    capture->names.items[id] = ss_process_intern(capture->process, (const char *)text.at, ss_scan_left(&text));
    capture->is_aten.items[id] = ss_starts_with(ss_text(capture->process, capture->names.items[id]), "aten::");
}

static void read_frame(ss_capture *capture, ss_scanner payload)
{
    size_t id;
    if (!read_id(&payload, &id) || ss_capture_stack(capture, id))
        return;
    ss_frame frame = {.parent = ss_capture_stack(capture, ss_scan_varint(&payload))};
    uint64_t kind = ss_scan_varint(&payload);
    frame.kind = (uint8_t)kind;
    frame.file = ss_capture_name(capture, ss_scan_varint(&payload));
    frame.function = ss_capture_name(capture, ss_scan_varint(&payload));
    frame.line = (uint32_t)ss_scan_varint(&payload);
    frame.is_labelled = ss_scan_left(&payload) > 0;
    frame.unlabelled = frame.is_labelled ? ss_capture_stack(capture, ss_scan_varint(&payload) - 1) : 0;
    bool understood = !payload.failed && kind < SS_FRAME_KIND_COUNT;
    if (ss_allocated(capture->process, ss_vec_extend(&capture->stacks, id + 1)))
        capture->stacks.items[id] = understood ? ss_process_intern_frame(capture->process, frame) : frame.parent;
}

static void read_thread(ss_process *process, ss_scanner payload)
{
    size_t id;
    if (!read_id(&payload, &id) || !ss_allocated(process, ss_vec_extend(&process->threads, id)))
        return;
    ss_thread *thread = &process->threads.items[id - 1];
    thread->id = ss_capture_value(ss_scan_varint(&payload));
    thread->handle = ss_scan_varint(&payload);
    uint32_t autograd_id = (uint32_t)ss_scan_varint(&payload);
    if (autograd_id)
        thread->autograd_id = autograd_id;
    ss_scanner name = ss_scan_counted(&payload);
    thread->name = ss_process_intern(process, (const char *)name.at, ss_scan_left(&name));
}

static void read_all(ss_capture *capture, ss_record_reader records)
{
    unsigned type;
    ss_scanner payload;
    while (ss_record_next(&records, &type, &payload)) {
        if (type == SS_RECORD_PROPERTY)
            read_property(capture->process, payload);
        else if (type == SS_RECORD_NAME)
            read_name(capture, payload);
        else if (type == SS_RECORD_FRAME)
            read_frame(capture, payload);
        else if (type == SS_RECORD_THREAD)
            read_thread(capture->process, payload);
    }
}

static ss_status read_copies(ss_capture *capture, ss_error *err)
{
    SS_TRY(ss_capture_find_event_files(capture, err));
    ss_buffer file = {0};
    ss_buffer plain = {0};
    ss_compression compression = {0};
    ss_status status = SS_OK;
    for (size_t i = 0; i < capture->segments.count && status != SS_ERR_VERSION; i++) {
        const ss_segment_file *segment = &capture->segments.items[i];
        status = ss_capture_read_file(capture, segment->path, segment->size, &file, err);
        ss_record_reader records = ss_capture_records(&file);
        unsigned type;
        ss_scanner payload;
        while (status != SS_ERR_VERSION && ss_record_next(&records, &type, &payload))
            if (type == SS_RECORD_DEFINITIONS && ss_unpack(&compression, &payload, &plain))
                read_all(capture, (ss_record_reader){.bytes = ss_scanner_over(plain.bytes, plain.length)});
    }
    ss_buffer_release(&file);
    ss_buffer_release(&plain);
    ss_compression_release(&compression);
    return status == SS_ERR_VERSION ? status : SS_OK;
}

/* A log that was never closed is a whole number of pages, ending in zeros. A log that was cut off is not. */
static bool is_intact(const ss_buffer *file, bool *closed)
{
    ss_record_reader records = ss_capture_records(file);
    unsigned type = 0;
    ss_scanner payload;
    while (ss_record_next(&records, &type, &payload))
        if (records.skipped)
            return false;
    *closed = type == SS_RECORD_CLOSE;
    return *closed || (file->length % 4096 == 0 && type);
}

ss_status ss_capture_read_definitions(ss_capture *capture, ss_error *err)
{
    if (capture->definitions_are_whole)
        return SS_OK;
    ss_buffer file = {0};
    ss_status status =
        ss_capture_read_file(capture, ss_capture_path(capture, SS_DEFINITIONS_FILE), SIZE_MAX, &file, err);
    if (status != SS_ERR_VERSION && status != SS_ERR_NOMEM) {
        /* The copies come first: a frame needs its parent and its names to be known. */
        status = is_intact(&file, &capture->definitions_are_whole) ? SS_OK : read_copies(capture, err);
        if (status == SS_OK)
            read_all(capture, ss_capture_records(&file));
    }
    ss_buffer_release(&file);
    return status == SS_OK ? ss_process_check(capture->process, err) : status;
}
