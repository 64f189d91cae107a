/* process_start.h - tells a process from a later one with the same pid. */
#ifndef SS_BASE_PROCESS_START_H
#define SS_BASE_PROCESS_START_H

#include <stdint.h>

/* In the kernel's ticks since boot; -1 when no such process is running. */
int64_t ss_process_start(int64_t pid);

/* Names the boot and the namespaces in which this process's pid and start hold. A container may share its host's name,
 * and yet have pids of its own. */
typedef struct ss_pid_space {
    char text[96];
} ss_pid_space;

ss_pid_space ss_own_pid_space(void);

typedef enum ss_liveness { SS_PROCESS_GONE, SS_PROCESS_ALIVE, SS_PROCESS_UNKNOWN } ss_liveness;

/* Unknown when its pid means nothing here. `pid_space` is NULL for a record that does not state it. */
ss_liveness ss_look_up_process(const char *host, const char *pid_space, int64_t pid, int64_t start);

#endif
