#include "record/identity.h"

#include "base/file.h"
#include "base/process_start.h"
#include "capture/location.h"
#include "capture/run_file.h"
#include "capture/statements.h"
#include "record/command_line.h"
#include "record/session.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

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

static void define_number(ss_session *session, const char *key, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, value);
    ss_define_property(session, key, text);
}

/* What the launcher says. The first variable of a row that is set wins. */
static void define_launch(ss_session *session)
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
            ss_define_property(session, rows[row].key, value);
    }
    /* A batch script is task 0 of the whole allocation even when it starts no others, so only later tasks tell. */
    const char *task = getenv("SLURM_PROCID");
    const char *tasks = getenv("SLURM_NTASKS");
    if (task && tasks && strcmp(task, "0") != 0 && !getenv("WORLD_SIZE") && !getenv("SLURM_STEP_NUM_TASKS"))
        ss_define_property(session, "launch_world_size", tasks);
}

void ss_define_identity(ss_session *session)
{
    struct utsname system = {0};
    uname(&system);
    define_number(session, "origin", session->clock.epoch_origin);
    ss_define_property(session, "id", ss_path_base(session->folder));
    ss_define_property(session, "stepscope", SS_VERSION);
    ss_define_property(session, "level", ss_level_name(session->level));
    ss_define_property(session, "host", system.nodename);
    define_number(session, "pid", getpid());
    define_number(session, "parent_pid", getppid());
    define_number(session, "process_start", ss_process_start(getpid()));
    ss_define_property(session, SS_PROPERTY_PID_SPACE, ss_own_pid_space().text);
    define_number(session, "max_size", session->max_size);
    if (session->tail.file.is_private)
        ss_define_property(session, SS_PROPERTY_SHARED_MAPS, "no");
    ss_define_command_line(session);
    define_launch(session);
}
