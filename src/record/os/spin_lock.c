#include "record/os/spin_lock.h"

#include <errno.h>
#include <sched.h>
#include <time.h>

enum { SPINS = 2000, YIELDS = 50 };

void ss_spin_wait(ss_spin_lock *lock)
{
    int saved = errno;
    for (unsigned tries = 0; atomic_load_explicit(&lock->held, memory_order_relaxed) ||
                             atomic_exchange_explicit(&lock->held, true, memory_order_acquire);
         tries++) {
        /* sched_yield() does not let a holder of lower priority run, but a sleep does. */
        if (tries > SPINS + YIELDS)
            nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
        else if (tries > SPINS)
            sched_yield();
    }
    errno = saved;
}
