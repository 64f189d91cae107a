/* oom_kills.h - notices kills by the kernel's OOM killer, which the victim cannot record itself. */
#ifndef SS_LAUNCH_OOM_KILLS_H
#define SS_LAUNCH_OOM_KILLS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct ss_oom_watch {
    int64_t kills;        /* negative when the system does not say */
    int64_t noticed;      /* the time of the latest kill since the start, or 0 */
    bool is_machine_wide; /* our cgroup has no counter, so the count includes other jobs */
} ss_oom_watch;

ss_oom_watch ss_oom_watch_start(void);
/* Call it now and then, so that a kill is not blamed on a process that began after it. */
void ss_oom_watch_look(ss_oom_watch *watch);
/* Looks once more. A kill is forgotten if the command's status shows that it hit another job. */
void ss_oom_watch_end(ss_oom_watch *watch, int wait_status);

#endif
