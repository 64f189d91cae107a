/* oom_kills.h - notices that the kernel killed for want of memory, which the victim cannot record itself. */
#ifndef SS_LAUNCH_OOM_KILLS_H
#define SS_LAUNCH_OOM_KILLS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct ss_oom_watch {
    int64_t kills;        /* negative when the system does not say */
    int64_t noticed;      /* when the latest was; 0 when there has been none since the start */
    bool is_machine_wide; /* the count takes in other jobs, since our control group has none */
} ss_oom_watch;

ss_oom_watch ss_oom_watch_start(void);
/* Call it now and then, so that a kill is not blamed on a process that began after it. */
void ss_oom_watch_look(ss_oom_watch *watch);
/* Looks once more, and forgets a kill that the command's end shows to be another job's. */
void ss_oom_watch_end(ss_oom_watch *watch, int wait_status);

#endif
