/* activities.h - records what a training loop does: fetches, forward and backward passes, updates and waits.
 *
 * An activity on any thread is recorded as a range. Those of the training thread also go to the slicer, which says when
 * a slice ends. */
#ifndef SS_RECORD_EVENTS_ACTIVITIES_H
#define SS_RECORD_EVENTS_ACTIVITIES_H

#include "base/error.h"
#include "steps/slicer.h"

/* What ss_record_activity_begin() hands to the end. */
typedef struct ss_activity_ticket {
    uint64_t range;
    bool sliced;
} ss_activity_ticket;

/* A zeroed one is empty. */
typedef struct ss_open_activities {
    uint64_t session_number;
    ss_activity_kind kinds[SS_MAX_OPEN_ACTIVITIES];
    size_t depth;
} ss_open_activities;

/* PyTorch wraps a backward pass and an update in Python that cannot be intercepted, and that can be a third of a short
 * one. The first of these says that the thread's next such activity really begins now; the second
 * that its last update only ended now. */
SS_API void ss_record_prelude(void);
SS_API void ss_record_update_coda(void);

SS_API ss_activity_ticket ss_record_activity_begin(const ss_activity *activity);
/* Returns how many possible step ends there have been when this is one, and otherwise 0. */
SS_API uint64_t ss_record_activity_end(const ss_activity *activity, ss_activity_ticket ticket);
/* The thread now runs another greenlet, which is inside `resumed`. Returns what the one before it is inside. */
SS_API ss_open_activities ss_record_exchange_activities(ss_open_activities resumed);
/* The program's own word: SS_SLICE_STEP_END or SS_SLICE_STEP_BEGINS. Returns that count too. */
SS_API uint64_t ss_record_step_boundary(int64_t flag);
/* How many steps have ended by the rules of live_step.h, and the sums of the last. 0 with no recording. */
SS_API int64_t ss_record_latest_step(ss_slice *step);
/* The thread is about to block. Returns the time, or 0 when its waits are no part of a step. */
int64_t ss_record_wait_begin(void);
/* That wait has ended, and was for a collective; or `only_queued` one on a device. */
void ss_record_wait_for_collective(int64_t began, bool only_queued);

#endif
