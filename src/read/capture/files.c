/* The files of one process's folder. */
#include "base/units.h"
#include "capture/statements.h"
#include "read/capture/state.h"

#include <sys/stat.h>
#include <unistd.h>

const char *ss_capture_path(ss_capture *capture, const char *name)
{
    const char *path = ss_arena_printf(&capture->process->arena, "%s/%s", capture->folder, name);
    capture->process->out_of_memory |= !path;
    return path ? path : "";
}

bool ss_capture_has_file(ss_capture *capture, const char *name)
{
    return access(ss_capture_path(capture, name), F_OK) == 0;
}

void ss_capture_report_gap(ss_capture *capture, const char *segment)
{
    if (ss_capture_has_file(capture, SS_DROPPED_SEGMENTS_FILE))
        ss_process_add_harmless_flaw(capture->process, "older events were dropped to stay under the size cap of %s",
                                     ss_format_bytes((double)ss_capture_number(capture->process, "max_size", 0)).text);
    else
        ss_process_add_flaw(capture->process, "there is a gap: the events before %s are missing", segment);
}

ss_status ss_capture_read_file(ss_capture *capture, const char *path, size_t limit, ss_buffer *out, ss_error *err)
{
    out->length = 0;
    SS_TRY(ss_process_check(capture->process, err));
    SS_TRY(ss_file_read(path, limit, out, err));
    return ss_file_header_check(out->bytes, out->length, err);
}

ss_record_reader ss_capture_records(const ss_buffer *file)
{
    ss_record_reader reader = {.bytes = ss_scanner_over(file->bytes, file->length)};
    ss_scan_bytes(&reader.bytes, SS_MIN(file->length, sizeof(ss_file_header)));
    return reader;
}

ss_status ss_capture_find_event_files(ss_capture *capture, ss_error *err)
{
    if (capture->has_files)
        return SS_OK;
    capture->has_files = true;
    ss_status status =
        ss_capture_read_file(capture, ss_capture_path(capture, SS_TAIL_FILE), SIZE_MAX, &capture->tail, err);
    if (status == SS_ERR_NOMEM || status == SS_ERR_VERSION)
        return status;
    ss_paths entries = {0};
    status = ss_folder_list(capture->folder, &capture->process->arena, &entries, err);
    for (size_t i = 0; status == SS_OK && i < entries.count; i++) {
        struct stat facts;
        if (ss_ends_with(entries.items[i], SS_SEGMENT_SUFFIX) && stat(entries.items[i], &facts) == 0 &&
            !ss_vec_push(&capture->segments, (ss_segment_file){entries.items[i], (size_t)facts.st_size}))
            status = ss_fail_nomem(err);
    }
    ss_vec_release(&entries);
    return status;
}
