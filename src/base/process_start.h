/* process_start.h - tells a process from a later one with the same pid. */
#ifndef SS_BASE_PROCESS_START_H
#define SS_BASE_PROCESS_START_H

#include <stdbool.h>
#include <stdint.h>

/* In the kernel's ticks since boot; -1 when no such process is running. */
int64_t ss_process_start(int64_t pid);
/* Only then does a pid mean anything here. */
bool ss_is_this_host(const char *host);

#endif
