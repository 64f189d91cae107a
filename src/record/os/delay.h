/* delay.h - measures how long the calling thread was ready to run but had no core. */
#ifndef SS_RECORD_OS_DELAY_H
#define SS_RECORD_OS_DELAY_H

#include "steps/slice.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* A zeroed one is valid. */
typedef struct ss_delay_meter {
    pthread_t thread;
    bool started, unavailable;
    int64_t time, cpu_time, queued;
    int64_t usual[2]; /* roughly the shortest recent slice: without an update, and with one */
    long sleeps, preemptions;
} ss_delay_meter;

/* Returns the delay in the slice that has just ended. It is 0 if the previous slice ended on another thread, and -1 if
 * the system does not tell. */
int64_t ss_delay_take(ss_delay_meter *meter, const ss_slice *slice);

#endif
