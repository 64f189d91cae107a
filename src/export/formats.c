#include "export/export.h"

#define MEMSCOPE_OPTIONS "device,events,python-depth,c-depth"

const ss_export_format ss_export_formats[] = {
    {"memory-timeline", ss_export_memory_timeline, ".html,.raw.json", "device,npu-actions", .shows_owners = true},
    {"chrome", ss_export_chrome, ".json", ""},
    {"perfetto", ss_export_perfetto, ".pftrace,.perfetto-trace", "", .is_binary = true},
    {"csv", ss_export_csv, ".csv", "table", .shows_owners = true},
    {"sqlite", ss_export_sqlite, ".db,.sqlite,.sqlite3", "", .is_binary = true, .shows_owners = true},
    {"memscope-csv", ss_export_memscope_csv, "", MEMSCOPE_OPTIONS, .shows_owners = true},
    {"memscope-db", ss_export_memscope_db, "", MEMSCOPE_OPTIONS, .is_binary = true, .shows_owners = true},
    {"snapshot", ss_export_snapshot, ".pickle,.pkl", "device", .is_binary = true, .shows_owners = true},
    {"folded", ss_export_folded, ".folded", "device,weight"},
    {0},
};

ss_status ss_export_choose_parts(ss_export *job, ss_step_range steps, int rank, ss_error *err)
{
    job->parts.count = 0;
    for (size_t i = 0; i < job->trace->processes.count; i++) {
        ss_process *process = job->trace->processes.items[i];
        if (rank != SS_ALL_RANKS && (process->rank != rank || process->role == SS_ROLE_AGENT))
            continue;
        ss_window window = ss_step_range_window(job->trace, process, steps);
        ss_export_part part = {process, window, job->owners ? &job->owners->items[i] : NULL};
        if (window.begin < window.end && !ss_vec_push(&job->parts, part))
            return ss_fail_nomem(err);
    }
    return job->parts.count ? SS_OK : ss_fail(err, SS_ERR_NO_DATA, "%s holds nothing to export", job->trace->path);
}
