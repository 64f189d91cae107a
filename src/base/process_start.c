#include "base/process_start.h"

#include "base/file.h"

#include <inttypes.h>
#include <stdio.h>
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

bool ss_is_this_host(const char *host)
{
    struct utsname system;
    return uname(&system) == 0 && strcmp(system.nodename, host) == 0;
}
