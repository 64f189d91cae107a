#include "launch/mstx.h"

#include "base/buffer.h"
#include "launch/installation.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SWITCH_LIBRARY "libascend_kernel_hook.so"

static bool has_ascend(void)
{
    return getenv("ASCEND_HOME_PATH") || getenv("ASCEND_TOOLKIT_HOME") || access("/dev/davinci_manager", F_OK) == 0;
}

static void preload_last(const char *preloaded, const char *library)
{
    ss_buffer list = {0};
    ss_buffer_printf(&list, "%s%s%s", preloaded, *preloaded ? ":" : "", library);
    if (!list.failed)
        setenv("LD_PRELOAD", ss_buffer_text(&list), 1);
    ss_buffer_release(&list);
}

void ss_arrange_mstx(void)
{
    const char *wanted = getenv("STEPSCOPE_MSTX");
    const char *preloaded = getenv("LD_PRELOAD");
    preloaded = preloaded ? preloaded : "";
    bool has_other_tool =
        getenv("MSTX_INJECTION_PATH") || strstr(preloaded, SWITCH_LIBRARY) || strstr(preloaded, "libmspti");
    char path[PATH_MAX];
    if (has_other_tool || (wanted && strcmp(wanted, "0") == 0) || !ss_find_package_file("libstepscope.so", path))
        return;
    setenv("MSTX_INJECTION_PATH", path, 1);
    /* LD_PRELOAD cannot hold a path with a space or a colon. */
    if (has_ascend() && ss_find_package_file(SWITCH_LIBRARY, path) && !strpbrk(path, " :"))
        preload_last(preloaded, path);
}
