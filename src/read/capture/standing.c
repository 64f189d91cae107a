/* Whether a folder is a capture and nothing else, and whether anything still writes to it. */
#include "base/process_start.h"
#include "read/capture/capture.h"
#include "read/capture/state.h"

#include <sys/stat.h>
#include <time.h>

/* Another host's processes cannot be looked up, so its unclosed record counts as running for this long. */
enum { QUIET_SECONDS = 60 * 60 };

static bool is_real_folder(const char *path)
{
    struct stat facts;
    return lstat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

static bool is_running(ss_capture *capture)
{
    if (!ss_capture_has_file(capture, SS_TAIL_FILE))
        return false;
    const char *host = ss_process_property(capture->process, "host");
    if (host && !ss_is_this_host(host))
        return time(NULL) - ss_folder_measure(capture->folder).changed / 1000000000 < QUIET_SECONDS;
    int64_t start = ss_capture_number(capture->process, "process_start", -1);
    return start >= 0 && ss_process_start(ss_capture_number(capture->process, "pid", 0)) == start;
}

static ss_capture_standing inspect_process(const char *folder)
{
    if (!is_real_folder(folder) || !ss_capture_reader.claims_folder(folder))
        return SS_CAPTURE_NOT_ONLY_OURS;
    ss_capture capture = {.process = ss_process_create(), .folder = folder};
    ss_capture_standing standing = SS_CAPTURE_NOT_ONLY_OURS;
    if (capture.process && ss_capture_read_definitions(&capture, NULL) == SS_OK)
        standing = is_running(&capture) ? SS_CAPTURE_RUNNING : SS_CAPTURE_FINISHED;
    ss_capture_source.release(&capture);
    ss_process_destroy(capture.process);
    return standing;
}

ss_capture_standing ss_capture_inspect(const char *folder)
{
    ss_arena arena = {0};
    ss_paths entries = {0};
    bool listed = is_real_folder(folder) && ss_folder_list(folder, &arena, &entries, NULL) == SS_OK;
    ss_capture_standing standing = listed && entries.count ? SS_CAPTURE_FINISHED : SS_CAPTURE_NOT_ONLY_OURS;
    for (size_t i = 0; i < entries.count && standing != SS_CAPTURE_NOT_ONLY_OURS; i++) {
        ss_capture_standing own = inspect_process(entries.items[i]);
        if (own != SS_CAPTURE_FINISHED)
            standing = own;
    }
    ss_vec_release(&entries);
    ss_arena_release(&arena);
    return standing;
}
