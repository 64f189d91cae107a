/* run_file.h - what `stepscope run` leaves in a capture about itself. docs/internals/format.md lists the lines.
 *
 * It holds what no recorded process can say: that the job is between two processes, that it recorded nothing, or how a
 * killed process ended. The file is removed if all the run's processes closed their records. */
#ifndef SS_CAPTURE_RUN_FILE_H
#define SS_CAPTURE_RUN_FILE_H

#include "base/file.h"
#include "base/process_start.h"

#include <limits.h>

#define SS_RUN_FILE_PREFIX ".stepscope-run-"
#define SS_RUN_VARIABLE "STEPSCOPE_RUN"

typedef struct ss_run_file {
    const char *name; /* the `run` property of its processes */
    const char *host;
    int64_t begin;
    int64_t end;      /* 0 until the command has ended */
    int64_t oom_kill; /* the kernel's OOM killer had struck by this time; 0 if it did not */
    ss_liveness liveness;
} ss_run_file;

typedef SS_VEC(ss_run_file) ss_run_files;

/* For this process. The message names the capture. */
ss_status ss_run_file_create(const char *capture, char path[PATH_MAX], ss_error *err);
void ss_run_file_end(const char *path, int64_t oom_kill);
/* The run's name, inside `path`. NULL when that is no run file's. */
const char *ss_run_name(const char *path);
/* Appends the capture's run files. False when memory runs out. */
bool ss_run_files_read(const char *capture, ss_arena *arena, ss_run_files *out);

#endif
