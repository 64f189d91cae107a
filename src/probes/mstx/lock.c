#include "probes/mstx/tool.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void acquire(void)
{
    pthread_mutex_lock(&lock);
}

void ss_mstx_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

/* Otherwise a child could inherit the lock while a thread that it does not have is holding it. */
static void hold_across_forks(void)
{
    pthread_atfork(acquire, ss_mstx_unlock, ss_mstx_unlock);
}

void ss_mstx_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hold_across_forks);
    acquire();
}
