#include "capture/run_file.h"

#include "base/names.h"
#include "base/system_time.h"
#include "capture/location.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { LARGEST_FILE = 4096 };

/* SIGXFSZ is ignored meanwhile, so that the job still runs under `ulimit -f 0`. */
SS_PRINTF(2) static void write_and_close(int descriptor, const char *format, ...)
{
    struct sigaction before;
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, &before);
    va_list values;
    va_start(values, format);
    vdprintf(descriptor, format, values);
    va_end(values);
    sigaction(SIGXFSZ, &before, NULL);
    close(descriptor);
}

ss_status ss_run_file_create(const char *capture, char path[PATH_MAX], ss_error *err)
{
    snprintf(path, PATH_MAX, "%s/" SS_RUN_FILE_PREFIX "%s", capture, ss_unique_name_template().text);
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        return ss_fail_errno(err, "cannot write to %s", capture);
    struct utsname system = {0};
    uname(&system);
    write_and_close(descriptor, "begin %" PRId64 "\nhost %s\npid_space %s\npid %d\nprocess_start %" PRId64 "\n",
                    ss_system_time(CLOCK_REALTIME), system.nodename, ss_own_pid_space().text, (int)getpid(),
                    ss_process_start(getpid()));
    return SS_OK;
}

void ss_run_file_end(const char *path, int64_t oom_kill)
{
    int descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW);
    if (descriptor >= 0)
        write_and_close(descriptor, "oom_kill %" PRId64 "\nend %" PRId64 "\n", oom_kill,
                        ss_system_time(CLOCK_REALTIME));
}

const char *ss_run_name(const char *path)
{
    const char *name = ss_path_base(path);
    return ss_starts_with(name, SS_RUN_FILE_PREFIX) ? name + strlen(SS_RUN_FILE_PREFIX) : NULL;
}

/* "" when no whole line has the key. */
static const char *text_of(const char *lines, const char *key, ss_arena *arena)
{
    size_t length = strlen(key);
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
        if (strncmp(lines, key, length) == 0 && lines[length] == ' ') {
            const char *value = ss_arena_strndup(arena, lines + length + 1, (size_t)(end - lines) - length - 1);
            return value ? value : "";
        }
    }
    return "";
}

static int64_t number_of(const char *lines, const char *key, ss_arena *arena)
{
    int64_t number = strtoll(text_of(lines, key, arena), NULL, 10);
    return SS_MAX(number, 0);
}

static ss_run_file read_run_file(const char *path, const struct stat *facts, ss_arena *arena)
{
    ss_buffer file = {0};
    ss_file_read(path, LARGEST_FILE, &file, NULL);
    const char *lines = ss_buffer_text(&file);
    ss_run_file run = {.name = ss_run_name(path),
                       .host = text_of(lines, "host", arena),
                       .begin = number_of(lines, "begin", arena),
                       .end = number_of(lines, "end", arena),
                       .oom_kill = number_of(lines, "oom_kill", arena),
                       .liveness = SS_PROCESS_GONE};
    if (!run.begin) /* the disk was full */
        run.begin = facts->st_mtim.tv_sec * INT64_C(1000000000) + facts->st_mtim.tv_nsec;
    if (!run.end)
        run.liveness = ss_look_up_process(run.host, text_of(lines, "pid_space", arena), number_of(lines, "pid", arena),
                                          number_of(lines, "process_start", arena));
    ss_buffer_release(&file);
    return run;
}

bool ss_run_files_read(const char *capture, ss_arena *arena, ss_run_files *out)
{
    ss_paths paths = {0};
    bool fits = ss_folder_list_prefixed(capture, SS_RUN_FILE_PREFIX, arena, &paths, NULL) != SS_ERR_NOMEM;
    for (size_t i = 0; fits && i < paths.count; i++) {
        struct stat facts;
        if (lstat(paths.items[i], &facts) == 0 && S_ISREG(facts.st_mode))
            fits = ss_vec_push(out, read_run_file(paths.items[i], &facts, arena));
    }
    ss_vec_release(&paths);
    return fits;
}
