#include "cli/launch/oom_kills.h"

#include "base/system_time.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The rest of the first line that starts with `prefix`; empty when there is none. */
static void find_line(const char *path, const char *prefix, char rest[PATH_MAX])
{
    FILE *file = fopen(path, "re");
    char line[PATH_MAX];
    for (rest[0] = '\0'; file && !rest[0] && fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, prefix, strlen(prefix)) == 0)
            snprintf(rest, PATH_MAX, "%s", line + strlen(prefix));
    }
    if (file)
        fclose(file);
}

/* In our control group if that is known, so that another job's death is not taken for ours; else on the machine. */
static int64_t count_kills(void)
{
    char text[PATH_MAX];
    char events[PATH_MAX + 64];
    find_line("/proc/self/cgroup", "0::", text);
    snprintf(events, sizeof events, "/sys/fs/cgroup%s/memory.events", text);
    find_line(events, "oom_kill ", text);
    if (!text[0])
        find_line("/proc/vmstat", "oom_kill ", text);
    return text[0] ? strtoll(text, NULL, 10) : -1;
}

ss_oom_watch ss_oom_watch_start(void)
{
    return (ss_oom_watch){count_kills(), 0};
}

void ss_oom_watch_look(ss_oom_watch *watch)
{
    int64_t kills = watch->kills < 0 ? -1 : count_kills();
    if (kills > watch->kills)
        *watch = (ss_oom_watch){kills, ss_system_time(CLOCK_REALTIME)};
}
