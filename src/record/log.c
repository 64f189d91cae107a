#include "record/log.h"

#include <stdio.h>

enum { SLIDE_AFTER = 256 << 10 };

ss_status ss_log_create(ss_log *log, const char *folder, const char *name, size_t limit, ss_error *err)
{
    log->length = log->flushed = sizeof(ss_file_header);
    return ss_mapped_file_create(&log->file, folder, name, limit, err);
}

SS_HOT ss_status ss_log_append(ss_log *log, ss_record_type type, ss_error *err)
{
    size_t size = log->payload.length;
    log->payload.length = 0;
    if (log->payload.failed)
        return ss_fail_nomem(err);
    size_t length = atomic_load_explicit(&log->length, memory_order_relaxed);
    size_t needed = length + size + SS_RECORD_OVERHEAD;
    if (log->slides && needed > log->file.size && length - log->file.start > SLIDE_AFTER) {
        SS_TRY(ss_log_flush(log, err));
        SS_TRY(ss_mapped_file_slide(&log->file, length, needed, err));
    }
    SS_TRY(ss_mapped_file_grow(&log->file, needed, err));
    size_t added = ss_record_write(log->file.bytes + (length - log->file.start), type, log->payload.bytes, size);
    atomic_store_explicit(&log->length, length + added, memory_order_release);
    atomic_fetch_add_explicit(&log->appended, added, memory_order_relaxed);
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
    if (ss_log_append(log, SS_RECORD_CLOSE, NULL) == SS_OK && ss_log_flush(log, NULL) == SS_OK)
        ss_mapped_file_trim(&log->file, log->length);
}

void ss_log_release(ss_log *log)
{
    ss_mapped_file_release(&log->file);
    ss_buffer_release(&log->payload);
}
