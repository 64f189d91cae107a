#include "launch/oom_kills.h"

#include "base/system_time.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* What follows `mark` on the first line that has it; empty when there is none. */
static void find_line(const char *path, const char *mark, char rest[PATH_MAX])
{
    FILE *file = fopen(path, "re");
    char line[PATH_MAX];
    for (rest[0] = '\0'; file && !rest[0] && fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        const char *found = strstr(line, mark);
        if (found)
            snprintf(rest, PATH_MAX, "%s", found + strlen(mark));
    }
    if (file)
        fclose(file);
}

static int64_t count_in(const char *folder, const char *group, const char *name)
{
    char path[PATH_MAX + 64];
    char text[PATH_MAX];
    snprintf(path, sizeof path, "%s%s/%s", folder, group, name);
    find_line(path, "oom_kill ", text);
    return text[0] ? strtoll(text, NULL, 10) : -1;
}

/* Of cgroup v2, or else v1. In a container, v1 has the container's own group at its top. */
static int64_t count_in_control_group(void)
{
    char group[PATH_MAX];
    find_line("/proc/self/cgroup", "0::", group);
    int64_t kills = count_in("/sys/fs/cgroup", group, "memory.events");
    if (kills >= 0)
        return kills;
    find_line("/proc/self/cgroup", ":memory:", group);
    kills = count_in("/sys/fs/cgroup/memory", group, "memory.oom_control");
    return kills >= 0 ? kills : count_in("/sys/fs/cgroup/memory", "", "memory.oom_control");
}

static int64_t count_kills(const ss_oom_watch *watch)
{
    return watch->is_machine_wide ? count_in("/proc", "", "vmstat") : count_in_control_group();
}

ss_oom_watch ss_oom_watch_start(void)
{
    ss_oom_watch watch = {.is_machine_wide = count_in_control_group() < 0};
    watch.kills = count_kills(&watch);
    return watch;
}

void ss_oom_watch_look(ss_oom_watch *watch)
{
    int64_t kills = watch->kills < 0 ? -1 : count_kills(watch);
    if (kills > watch->kills) {
        watch->kills = kills;
        watch->noticed = ss_system_time(CLOCK_REALTIME);
    }
}

void ss_oom_watch_end(ss_oom_watch *watch, int wait_status)
{
    ss_oom_watch_look(watch);
    /* The kernel kills with SIGKILL, which a shell reports as 137. Other launchers only fail. */
    int number = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : WEXITSTATUS(wait_status) - 128;
    if (number != SIGKILL && (WIFSIGNALED(wait_status) || watch->is_machine_wide))
        watch->noticed = 0;
}
