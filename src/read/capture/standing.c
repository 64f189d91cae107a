#include "read/capture/standing.h"

#include "capture/process_folder.h"
#include "capture/statements.h"
#include "read/capture/family.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool has_type(const char *path, mode_t type)
{
    struct stat facts;
    return lstat(path, &facts) == 0 && (facts.st_mode & S_IFMT) == type;
}

static bool is_capture_level_file(const char *path)
{
    return (ss_run_name(path) || strcmp(ss_path_base(path), SS_OOM_KILL_FILE) == 0) && has_type(path, S_IFREG);
}

/* False when it is no process's folder. Release the capture either way. */
static bool read_identity(const char *folder, ss_capture *out)
{
    *out = (ss_capture){.process = ss_process_create(), .folder = folder};
    return out->process && ss_capture_read_definitions(out, NULL) == SS_OK && out->process->properties.count;
}

static void release(ss_capture *capture)
{
    ss_capture_source.release(capture);
    ss_process_destroy(capture->process);
}

static ss_capture_standing standing_of(ss_liveness liveness)
{
    if (liveness == SS_PROCESS_GONE)
        return SS_CAPTURE_FINISHED;
    return liveness == SS_PROCESS_ALIVE ? SS_CAPTURE_RUNNING : SS_CAPTURE_ELSEWHERE;
}

static ss_capture_standing inspect_process(const char *folder, const ss_names *ended_runs)
{
    if (!ss_process_folder_is_only_ours(folder))
        return SS_CAPTURE_NOT_ONLY_OURS;
    ss_capture capture;
    ss_capture_standing standing = SS_CAPTURE_NOT_ONLY_OURS;
    if (read_identity(folder, &capture)) {
        bool is_closed = capture.definitions_are_whole && !ss_capture_has_file(&capture, SS_TAIL_FILE);
        standing = standing_of(is_closed ? SS_PROCESS_GONE : ss_capture_liveness(capture.process));
        const char *run = ss_property_text(capture.process, "run");
        if (standing == SS_CAPTURE_ELSEWHERE &&
            (ss_names_find(ended_runs, run, strlen(run)) || ss_process_property(capture.process, "role")))
            standing = SS_CAPTURE_ELSEWHERE_ENDED;
    }
    release(&capture);
    return standing;
}

ss_capture_standing ss_capture_inspect(const char *folder)
{
    ss_arena arena = {0};
    ss_paths entries = {0};
    ss_run_files runs = {0};
    ss_names ended_runs = {0};
    bool listed = has_type(folder, S_IFDIR) && ss_folder_list_prefixed(folder, "", &arena, &entries, NULL) == SS_OK &&
                  ss_run_files_read(folder, &arena, &runs);
    ss_capture_standing standing = listed ? SS_CAPTURE_EMPTY : SS_CAPTURE_NOT_ONLY_OURS;
    SS_VEC_EACH (const ss_run_file, run, &runs) {
        if (run->liveness != SS_PROCESS_GONE)
            standing = SS_MAX(standing, standing_of(run->liveness));
        if (run->end)
            ss_names_intern_string(&ended_runs, run->name);
    }
    for (size_t i = 0; i < entries.count && standing != SS_CAPTURE_NOT_ONLY_OURS; i++) {
        if (is_capture_level_file(entries.items[i]))
            continue;
        ss_capture_standing own = inspect_process(entries.items[i], &ended_runs);
        standing = SS_MAX(standing, own);
    }
    ss_names_release(&ended_runs);
    ss_vec_release(&runs);
    ss_vec_release(&entries);
    ss_arena_release(&arena);
    return standing;
}

ss_status ss_capture_remove(const char *folder, ss_error *err)
{
    ss_arena arena = {0};
    ss_paths entries = {0};
    ss_status status = ss_folder_list_prefixed(folder, "", &arena, &entries, err);
    if (status != SS_OK)
        ss_error_prepend(err, "%s: ", folder);
    for (size_t i = 0; status == SS_OK && i < entries.count; i++) {
        if (is_capture_level_file(entries.items[i]))
            unlink(entries.items[i]); /* a failure shows when the folder stays */
        else
            status = ss_process_folder_remove(entries.items[i], err);
    }
    if (status == SS_OK && rmdir(folder) != 0)
        status = ss_fail_errno(err, "cannot remove %s", folder);
    ss_vec_release(&entries);
    ss_arena_release(&arena);
    return status;
}

ss_run_records ss_records_of_run(const char *folder, const char *run)
{
    ss_arena arena = {0};
    ss_paths entries = {0};
    ss_folder_list(folder, &arena, &entries, NULL);
    ss_run_records records = SS_RECORDS_NONE;
    for (size_t i = 0; records != SS_RECORDS_OPEN && i < entries.count; i++) {
        char tail[PATH_MAX];
        snprintf(tail, sizeof tail, "%s/" SS_TAIL_FILE, entries.items[i]);
        bool is_open = access(tail, F_OK) == 0;
        if ((records == SS_RECORDS_CLOSED && !is_open) || !has_type(entries.items[i], S_IFDIR))
            continue;
        ss_capture capture;
        if (read_identity(entries.items[i], &capture) && ss_process_property_is(capture.process, "run", run))
            records = is_open ? SS_RECORDS_OPEN : SS_RECORDS_CLOSED;
        release(&capture);
    }
    ss_vec_release(&entries);
    ss_arena_release(&arena);
    return records;
}
