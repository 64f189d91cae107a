#include "base/process_start.h"

#include "base/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>

enum { FIELDS_FROM_NAME_TO_START = 20 };

int64_t ss_process_start(int64_t pid)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%" PRId64 "/stat", pid);
    ss_buffer stat = {0};
    ss_file_read(path, 1024, &stat, NULL);
    const char *at = strrchr(ss_buffer_text(&stat), ')');
    if (at && strncmp(at, ") Z", 3) == 0)
        at = NULL;
    for (int field = 0; at && field < FIELDS_FROM_NAME_TO_START; field++)
        at = strchr(at + 1, ' ');
    int64_t start = at ? strtoll(at, NULL, 10) : -1;
    ss_buffer_release(&stat);
    return start;
}

static bool is_this_host(const char *host)
{
    struct utsname system;
    return uname(&system) == 0 && strcmp(system.nodename, host) == 0;
}

static uint64_t namespace_of(const char *link)
{
    struct stat facts;
    return stat(link, &facts) == 0 ? facts.st_ino : 0;
}

ss_pid_space ss_own_pid_space(void)
{
    ss_buffer boot = {0};
    ss_file_read("/proc/sys/kernel/random/boot_id", 36, &boot, NULL);
    ss_pid_space space;
    snprintf(space.text, sizeof space.text, "%s:%" PRIu64 ":%" PRIu64, ss_buffer_text(&boot),
             namespace_of("/proc/self/ns/pid"), namespace_of("/proc/self/ns/time"));
    ss_buffer_release(&boot);
    return space;
}

ss_liveness ss_look_up_process(const char *host, const char *pid_space, int64_t pid, int64_t start)
{
    if (start < 0 || !is_this_host(host) || (pid_space && strcmp(pid_space, ss_own_pid_space().text) != 0))
        return SS_PROCESS_UNKNOWN;
    return ss_process_start(pid) == start ? SS_PROCESS_ALIVE : SS_PROCESS_GONE;
}
