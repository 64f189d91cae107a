#include "record/store/log.h"

#include <stdio.h>
#include <string.h>

enum { SLIDE_AFTER = 256 << 10, MOST_WAITING = 8 << 20, ROOM_TO_CLOSE = 2048 };

ss_status ss_log_create(ss_log *log, const char *folder, const char *name, size_t limit, ss_error *err)
{
    log->length = log->flushed = sizeof(ss_file_header);
    return ss_mapped_file_create(&log->file, folder, name, limit, err);
}

static inline bool has_room(const ss_log *log, size_t bytes)
{
    return atomic_load_explicit(&log->length, memory_order_relaxed) + bytes <= log->file.size;
}

static SS_RARE ss_status make_room(ss_log *log, size_t bytes, ss_error *err)
{
    size_t length = log->length;
    size_t needed = length + bytes + ROOM_TO_CLOSE;
    if (!log->slides || needed <= log->file.size || length - log->file.start <= SLIDE_AFTER)
        return ss_mapped_file_grow(&log->file, needed, err);
    SS_TRY(ss_log_flush(log, err));
    return ss_mapped_file_slide(&log->file, length, needed, err);
}

static inline uint8_t *end_of(const ss_log *log)
{
    return log->file.bytes + (atomic_load_explicit(&log->length, memory_order_relaxed) - log->file.start);
}

static inline void advance(ss_log *log, size_t added)
{
    atomic_store_explicit(&log->length, atomic_load_explicit(&log->length, memory_order_relaxed) + added,
                          memory_order_release);
    atomic_fetch_add_explicit(&log->appended, added, memory_order_relaxed);
}

static SS_RARE bool keep_waiting(ss_log *log, ss_record_type type, size_t size)
{
    size_t before = log->waiting.length;
    if (before + size < MOST_WAITING && !log->payload.failed)
        ss_record_append(&log->waiting, type, log->payload.bytes, size);
    log->waiting.failed = log->payload.failed = false;
    return log->waiting.length > before;
}

SS_HOT bool ss_log_append(ss_log *log, ss_record_type type)
{
    size_t size = log->payload.length;
    size_t bytes = size + SS_RECORD_OVERHEAD;
    log->payload.length = 0;
    if (SS_UNLIKELY(log->payload.failed || log->waiting.length ||
                    (!has_room(log, bytes + ROOM_TO_CLOSE) && make_room(log, bytes, NULL) != SS_OK)))
        return keep_waiting(log, type, size);
    advance(log, ss_record_write(end_of(log), type, log->payload.bytes, size));
    return true;
}

ss_status ss_log_catch_up(ss_log *log, ss_error *err)
{
    if (!log->waiting.length)
        return SS_OK;
    SS_TRY(make_room(log, log->waiting.length, err));
    memcpy(end_of(log), log->waiting.bytes, log->waiting.length);
    advance(log, log->waiting.length);
    ss_buffer_release(&log->waiting);
    return SS_OK;
}

ss_status ss_log_flush(ss_log *log, ss_error *err)
{
    size_t from = ss_log_stored(log);
    size_t to = log->length;
    if (from == to)
        return SS_OK;
    SS_TRY(ss_store_bytes(log->file.path, 0, from, log->file.bytes + (from - log->file.start), to - from, err));
    log->flushed = to;
    return SS_OK;
}

size_t ss_log_stored(const ss_log *log)
{
    return log->file.is_private ? log->flushed : log->length;
}

ss_status ss_log_replace(ss_log *log, const char *path, size_t length, ss_error *err)
{
    if (rename(path, log->file.path) != 0)
        return ss_fail_errno(err, "cannot write %s", log->file.path);
    log->length = log->flushed = length;
    return ss_mapped_file_slide(&log->file, length, length, err);
}

void ss_log_close(ss_log *log)
{
    size_t bytes = log->payload.length + SS_RECORD_OVERHEAD;
    if (log->payload.failed || (!has_room(log, bytes) && make_room(log, bytes, NULL) != SS_OK))
        return;
    advance(log, ss_record_write(end_of(log), SS_RECORD_CLOSE, log->payload.bytes, log->payload.length));
    if (ss_log_flush(log, NULL) == SS_OK)
        ss_mapped_file_trim(&log->file, log->length);
}

void ss_log_release(ss_log *log)
{
    ss_mapped_file_release(&log->file);
    ss_buffer_release(&log->payload);
    ss_buffer_release(&log->waiting);
}
