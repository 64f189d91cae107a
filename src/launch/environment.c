#include "launch/environment.h"

#include "base/file.h"
#include "capture/location.h"
#include "capture/run_file.h"
#include "launch/installation.h"
#include "launch/mstx.h"

#include <stdio.h>
#include <unistd.h>

static bool put_first_on_python_path(const char *folder)
{
    const char *rest = getenv("PYTHONPATH");
    ss_buffer path = {0};
    ss_buffer_printf(&path, "%s%s%s", folder, rest && *rest ? ":" : "", rest ? rest : "");
    bool set = !path.failed && setenv("PYTHONPATH", ss_buffer_text(&path), 1) == 0;
    ss_buffer_release(&path);
    return set;
}

ss_status ss_arrange_recording(const char *output, const char *level, ss_recording *out, ss_error *err)
{
    char *capture = out->capture;
    char boot[PATH_MAX];
    SS_TRY(ss_find_boot_folder(boot, err));
    if (output) {
        SS_TRY(ss_folder_create(output, 0700, err));
        snprintf(capture, PATH_MAX, "%s", output);
    } else {
        SS_TRY(ss_new_capture(capture, PATH_MAX, err));
    }
    char absolute[PATH_MAX]; /* the program may change its folder */
    if (!realpath(capture, absolute))
        return ss_fail_errno(err, "cannot write to %s", capture);
    SS_TRY(ss_run_file_create(capture, out->run_file, err));
    if (setenv("STEPSCOPE_OUTPUT", absolute, 1) != 0 || setenv("STEPSCOPE_LEVEL", level, 1) != 0 ||
        setenv(SS_RUN_VARIABLE, ss_run_name(out->run_file), 1) != 0 || !put_first_on_python_path(boot))
        return ss_fail_nomem(err);
    unsetenv("STEPSCOPE_PARENT");
    ss_arrange_mstx();
    ss_set_latest_capture(capture);
    return SS_OK;
}
