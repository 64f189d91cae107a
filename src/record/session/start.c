#include "record/session/start.h"

#include "capture/location.h"
#include "capture/max_size.h"
#include "capture/run_file.h"
#include "record/session/session.h"
#include "record/thread/writer.h"

#include <limits.h>
#include <unistd.h>

static _Atomic pid_t owner; /* a pid, so that a forked child does not inherit it */

bool ss_is_provisional(void)
{
    return owner == getpid();
}

/* True when there was a provisional recording. The caller must then stop it. */
static bool take_over_provisional(void)
{
    return atomic_exchange(&owner, 0) == getpid() && ss_is_recording();
}

static ss_status settle_max_size(int64_t *bytes, ss_error *err)
{
    if (*bytes)
        return *bytes < SS_SMALLEST_MAX_SIZE ? ss_fail(err, SS_ERR_USAGE, "max_size must be at least 1 MiB") : SS_OK;
    const char *setting = getenv(SS_MAX_SIZE_VARIABLE);
    *bytes = SS_DEFAULT_MAX_SIZE;
    return setting && *setting ? ss_parse_max_size(SS_MAX_SIZE_VARIABLE, setting, bytes, err) : SS_OK;
}

ss_status ss_start_recording(const ss_record_options *options, bool is_aside, ss_error *err)
{
    ss_record_options chosen = {0};
    if (options)
        memcpy(&chosen, options, SS_MIN(options->size, sizeof chosen));
    if (options && options->size < offsetof(ss_record_options, folder))
        return ss_fail(err, SS_ERR_USAGE, "set the options' size to sizeof(ss_record_options)");
    if (!ss_level_name(chosen.level))
        return ss_fail(err, SS_ERR_USAGE, "%d is not a level", (int)chosen.level);
    SS_TRY(settle_max_size(&chosen.max_size, err));
    if (take_over_provisional())
        return SS_OK;
    char made[PATH_MAX];
    if (ss_session_folder(made, sizeof made))
        return ss_fail(err, SS_ERR_USAGE, "this process is already being recorded, into %.400s", made);
    const char *folder = chosen.folder ? chosen.folder : getenv("STEPSCOPE_OUTPUT");
    if (folder) {
        SS_TRY(ss_session_start(folder, chosen.level, chosen.max_size, err));
        if (!is_aside && !getenv(SS_RUN_VARIABLE) && !getenv("STEPSCOPE_PARENT"))
            ss_move_latest_capture(folder);
    } else {
        SS_TRY(ss_new_capture(made, sizeof made, err));
        SS_TRY(ss_session_start(made, chosen.level, chosen.max_size, err));
        ss_set_latest_capture(made);
    }
    return SS_OK;
}

ss_status ss_start(const ss_record_options *options, ss_error *err)
{
    return ss_start_recording(options, false, err);
}

ss_status ss_stop(ss_error *err)
{
    return ss_session_stop(NULL, err);
}

static void stop_at_exit(void)
{
    if (take_over_provisional())
        ss_session_stop(NULL, NULL);
}

void ss_start_provisionally(void)
{
    const char *capture = getenv("STEPSCOPE_OUTPUT");
    const char *level = getenv("STEPSCOPE_LEVEL");
    ss_level chosen = SS_LEVEL_OPS;
    for (ss_level each = 0; level && ss_level_name(each); each++)
        if (strcmp(level, ss_level_name(each)) == 0)
            chosen = each;
    if (!capture || ss_is_recording() ||
        ss_start(&(ss_record_options){.size = sizeof(ss_record_options), .level = chosen}, NULL) != SS_OK)
        return;
    owner = getpid();
    (void)atexit(stop_at_exit);
}
