/* quiet_thread.h - a thread of ours, which takes none of the program's signals. */
#ifndef SS_RECORD_OS_QUIET_THREAD_H
#define SS_RECORD_OS_QUIET_THREAD_H

#include "stepscope/error.h"

#include <pthread.h>
#include <stdbool.h>

/* False, with errno set, on failure. */
SS_API bool ss_start_quiet_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

#endif
