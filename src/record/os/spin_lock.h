/* spin_lock.h - a lock for sections of a few dozen instructions: one atomic operation, where a mutex takes two. */
#ifndef SS_RECORD_OS_SPIN_LOCK_H
#define SS_RECORD_OS_SPIN_LOCK_H

#include "base/error.h"

#include <stdatomic.h>
#include <stdbool.h>

typedef struct ss_spin_lock {
    atomic_bool held;
} ss_spin_lock;

SS_RARE void ss_spin_wait(ss_spin_lock *lock);

static inline void ss_spin_acquire(ss_spin_lock *lock)
{
    if (SS_UNLIKELY(atomic_exchange_explicit(&lock->held, true, memory_order_acquire)))
        ss_spin_wait(lock);
}

static inline void ss_spin_release(ss_spin_lock *lock)
{
    atomic_store_explicit(&lock->held, false, memory_order_release);
}

#endif
