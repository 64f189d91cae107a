#include "record/session/identity.h"

#include "base/file.h"
#include "base/process_start.h"
#include "base/secrets.h"
#include "capture/location.h"
#include "capture/run_file.h"
#include "capture/statements.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

const char *ss_level_name(ss_level level)
{
    static const char *const names[] = {"ops", "full", "light"};
    return (size_t)level < SS_COUNT(names) ? names[level] : NULL;
}

ss_status ss_create_process_folder(const char *capture, char **folder, ss_error *err)
{
    SS_TRY(ss_folder_create(capture, 0700, err));
    char absolute[PATH_MAX];
    if (!realpath(capture, absolute))
        return ss_fail_errno(err, "cannot use the folder %s", capture);
    if (asprintf(folder, "%s/%s", absolute, ss_unique_name_template().text) < 0) {
        *folder = NULL;
        return ss_fail_nomem(err);
    }
    return mkdtemp(*folder) ? SS_OK : ss_fail_errno(err, "cannot write to %s", capture);
}

static void define_number(ss_definitions *definitions, const char *key, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    ss_define_property(definitions, key, text);
}

/* More is read than is kept, since later text may reveal a secret, as the @ in a URL does. */
enum { MOST_KEPT = 4096, MOST_READ = 4 * MOST_KEPT };

static void define_command_line(ss_definitions *definitions)
{
    ss_buffer arguments = {0};
    ss_buffer command = {0};
    ss_file_read("/proc/self/cmdline", MOST_READ, &arguments, NULL);
    const char *text = ss_buffer_text(&arguments);
    ss_hide_secrets_in_arguments(text, arguments.failed ? 0 : arguments.length, &command);
    command.length = SS_MIN(command.length, (size_t)MOST_KEPT);
    for (size_t i = 0; i + 1 < command.length; i++)
        if (!command.bytes[i])
            command.bytes[i] = ' ';
    ss_define_property(definitions, "command", ss_buffer_text(&command));
    ss_buffer_release(&arguments);
    ss_buffer_release(&command);
}

/* Copies the launcher's variables. In each row, the first variable that is set wins. */
static void define_launch(ss_definitions *definitions)
{
    static const struct {
        const char *key, *variables[5];
    } rows[] = {
        {"launch_rank", {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}},
        {"launch_world_size", {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}},
        {"local_rank", {"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"}},
        {"attempt", {"TORCHELASTIC_RESTART_COUNT", "SLURM_RESTART_COUNT"}},
        {SS_PROPERTY_LAUNCH_ID, {"TORCHELASTIC_RUN_ID"}},
        {SS_PROPERTY_MASTER_PORT, {"MASTER_PORT"}},
        {SS_PROPERTY_SLURM_JOB, {"SLURM_JOB_ID"}},
        {"run", {SS_RUN_VARIABLE}},
        {"parent", {"STEPSCOPE_PARENT"}},
    };
    for (size_t row = 0; row < SS_COUNT(rows); row++) {
        const char *value = NULL;
        for (const char *const *variable = rows[row].variables; *variable && !value; variable++)
            value = getenv(*variable);
        if (value)
            ss_define_property(definitions, rows[row].key, value);
    }
    /* Slurm makes a batch script task 0 of the allocation even if it starts no other task. So only other tasks can
     * trust SLURM_NTASKS. */
    const char *task = getenv("SLURM_PROCID");
    const char *tasks = getenv("SLURM_NTASKS");
    if (task && tasks && strcmp(task, "0") != 0 && !getenv("WORLD_SIZE") && !getenv("SLURM_STEP_NUM_TASKS"))
        ss_define_property(definitions, "launch_world_size", tasks);
}

void ss_define_identity(ss_recording *recording, int64_t max_size)
{
    ss_definitions *definitions = &recording->definitions;
    struct utsname system = {0};
    uname(&system);
    define_number(definitions, "origin", recording->clock.epoch_origin);
    ss_define_property(definitions, "id", ss_path_base(recording->folder));
    ss_define_property(definitions, "stepscope", SS_VERSION);
    ss_define_property(definitions, "level", ss_level_name(recording->level));
    ss_define_property(definitions, "host", system.nodename);
    define_number(definitions, "pid", getpid());
    define_number(definitions, "parent_pid", getppid());
    define_number(definitions, "process_start", ss_process_start(getpid()));
    ss_define_property(definitions, SS_PROPERTY_PID_SPACE, ss_own_pid_space().text);
    define_number(definitions, "max_size", max_size);
    if (recording->tail.file.is_private)
        ss_define_property(definitions, SS_PROPERTY_SHARED_MAPS, "no");
    define_command_line(definitions);
    define_launch(definitions);
}
