#include "record/os/quiet_thread.h"

#include <errno.h>
#include <signal.h>

bool ss_start_quiet_thread(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); /* a fault whose signal is blocked kills the process; see bus_errors.h */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        errno = failure;
    else
        pthread_setname_np(*thread, name);
    return !failure;
}
