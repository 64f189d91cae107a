/* recording.h - everything that the threads of one recording share.
 *
 * A thread reaches it through its writer (thread/writer.h), which keeps it from being closed meanwhile. Locks are taken
 * in this order: step log, state, tail, definitions. */
#ifndef SS_RECORD_STORE_RECORDING_H
#define SS_RECORD_STORE_RECORDING_H

#include "record/os/clock.h"
#include "record/store/backlog.h"
#include "record/store/definitions.h"
#include "record/store/losses.h"
#include "record/store/state.h"
#include "record/store/step_log.h"
#include "record/store/tail.h"
#include "stepscope/record.h"

typedef struct ss_recording {
    ss_clock clock;
    uint64_t number; /* of its session; never 0, and never used twice in a process */
    ss_level level;
    char *folder;                  /* this process's own, inside the capture */
    _Atomic unsigned native_depth; /* see events/native_stack.h */

    ss_state state;
    ss_backlog backlog;
    ss_definitions definitions;
    ss_step_log steps;
    ss_tail tail;

    ss_losses losses;
    atomic_bool failed; /* the recording has stopped for good */
} ss_recording;

/* Creates the files in `folder`, which must be set. `max_size` limits the tail. Release it even after a failure. */
ss_status ss_recording_open(ss_recording *recording, int64_t max_size, ss_error *err);
void ss_recording_release(ss_recording *recording);

/* Also writes out the backlog, so that the state is up to date. */
static inline void ss_lock_state(ss_recording *recording)
{
    ss_spin_acquire(&recording->state.lock);
    if (SS_UNLIKELY(recording->backlog.is_open))
        ss_backlog_write(&recording->backlog, 0, &recording->state, &recording->clock);
}

static inline void ss_unlock_state(ss_recording *recording)
{
    ss_spin_release(&recording->state.lock);
}

/* Buffered blocks get their times when they are written. Call this before taking a time that must follow theirs. */
static inline void ss_flush_backlog(ss_recording *recording)
{
    ss_lock_state(recording);
    ss_unlock_state(recording);
}

#endif
