/* session.h - one recording of this process, from start to stop. There is at most one at a time.
 *
 * Threads reach it only through their writer (writer.h), which keeps it from being closed under them.
 * Locks are taken in this order: step log, state, tail, definitions. */
#ifndef SS_RECORD_SESSION_H
#define SS_RECORD_SESSION_H

#include "record/backlog.h"
#include "record/cap.h"
#include "record/clock.h"
#include "record/definitions.h"
#include "record/drain.h"
#include "record/ledger.h"
#include "record/losses.h"
#include "record/ranges.h"
#include "record/spin_lock.h"
#include "record/step_log.h"
#include "record/tail.h"
#include "stepscope/record.h"

struct ss_session {
    ss_clock clock;
    uint64_t number; /* never 0, and never the same twice in a process */
    ss_level level;
    int64_t max_size;
    int64_t own_share; /* of max_size: sets the size of buffers and segments */
    char *folder;      /* this process's own, inside the capture */

    _Atomic unsigned native_depth; /* see native_stack.h */

    /* Guards what a keyframe holds. Events that change it are written under the lock, with times that strictly rise,
     * so their times give their order across threads, and a cut falls cleanly between two of them. */
    ss_spin_lock state_lock;
    int64_t state_time;
    ss_ledger ledger;
    ss_open_ranges ranges;
    ss_backlog backlog;

    ss_definitions definitions;
    ss_step_log steps;
    ss_tail tail;
    ss_drain drain;
    ss_cap cap;

    _Atomic int64_t paused; /* see pauses.h */
    ss_losses losses;
    atomic_bool failed;
    ss_error failure;
};

/* Brings the state up to date, too. */
static inline void ss_lock_state(ss_session *session)
{
    ss_spin_acquire(&session->state_lock);
    if (SS_UNLIKELY(session->backlog.is_open))
        ss_backlog_write(session);
}

static inline void ss_unlock_state(ss_session *session)
{
    ss_spin_release(&session->state_lock);
}

/* Blocks are dated as they are written, so call this before taking a time that they must not pass. */
static inline void ss_write_waiting_blocks(ss_session *session)
{
    ss_lock_state(session);
    ss_unlock_state(session);
}

/* `capture` is created if need be. */
SS_API ss_status ss_session_start(const char *capture, ss_level level, int64_t max_size, ss_error *err);
/* `cut_short` says what ended the program early, or is NULL. Returns the failure that stopped the recording, if any. */
SS_API ss_status ss_session_stop(const char *cut_short, ss_error *err);
/* For a failure that cannot pass. Stops recording and says so, once. The job goes on. */
void ss_session_fail(ss_session *session, const ss_error *err);
/* In a forked child: whether that had happened to its parent, or the parent was losing its events. */
SS_API bool ss_session_parent_had_failed(void);

/* These do nothing when there is no recording. */
SS_API void ss_record_property(const char *key, const char *value);
/* States that this process is worker number `index` of a DataLoader's `count`. If the size cap has no room for it, that
 * ends its recording and removes its folder. */
SS_API void ss_record_loader_worker(size_t index, size_t count);
/* Copies the path of this process's folder. False when there is no recording. */
SS_API bool ss_session_folder(char *path, size_t size);

#endif
