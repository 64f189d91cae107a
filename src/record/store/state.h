/* state.h - what a keyframe holds: the live blocks and the open ranges.
 *
 * Events that change the state are written under its lock, and their times strictly rise. So their times give their
 * order across threads, and a keyframe falls cleanly between two of them. */
#ifndef SS_RECORD_STORE_STATE_H
#define SS_RECORD_STORE_STATE_H

#include "record/os/spin_lock.h"
#include "record/store/encoder.h"
#include "record/store/ledger.h"
#include "record/store/live_ranges.h"
#include "record/store/losses.h"

typedef struct ss_state {
    ss_spin_lock lock; /* take it with ss_lock_state() */
    int64_t time;      /* of the latest event that changed the state */
    ss_ledger ledger;
    ss_live_ranges ranges;
    ss_losses *losses;
} ss_state;

/* Returns the time to give an event that is written under the lock. */
static inline int64_t ss_state_time(ss_state *state, const ss_write_position *position, int64_t now)
{
    now = SS_MAX(now, position->time);
    return state->time = SS_MAX(now, state->time + 1);
}

#endif
