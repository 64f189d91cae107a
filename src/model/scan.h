/* scan.h - one pass over a process's events, shared by any number of subscribers.
 *
 *     ss_event_scan scan = {process};
 *     ss_subscribe(&scan, (ss_subscriber){SS_WANT_MEMORY, count_block}, &(counter){.out = &count}, sizeof(counter));
 *     SS_TRY(ss_event_scan_run(&scan, err)); */
#ifndef SS_MODEL_SCAN_H
#define SS_MODEL_SCAN_H

#include "model/cursor.h"

/* In place of SS_WANT_RANGES: the subscriber asks the cursor for open ranges, but needs none of their events. */
enum { SS_WANT_NESTING = 1 << 16 };

typedef struct ss_subscriber {
    /* SS_WANT_ and SS_SKIP_ bits. Ranges are skipped only if all subscribers agree. With 0 it gets no events, and ends
     * after all that do. */
    unsigned wanted;
    ss_reply (*on_event)(void *state, ss_cursor *at, const ss_event *event);
    /* Completes the result and releases what the state holds. It is called exactly once, even when the scan fails: as
     * soon as the subscriber has had enough, or after the last event. `at` is NULL if nothing was read. May be NULL. */
    ss_status (*on_end)(void *state, ss_cursor *at, ss_error *err);
} ss_subscriber;

typedef SS_VEC(struct ss_subscription) ss_subscriptions;

/* Set `process`, and zero what you do not need. */
typedef struct ss_event_scan {
    ss_process *process;
    const ss_owner_log *owners; /* see ss_cursor_use_owners() */
    ss_time begin, end;         /* see ss_cursor_narrow(); an `end` of 0 means the whole record */
    /* A subscriber that is added while this is set ends early if it becomes true. It is read when the scan starts, and
     * whenever another subscriber ends. */
    const bool *until;
    bool out_of_memory; /* sticky; running the scan reports it */

    ss_subscriptions ahead, subscribers;
    ss_arena states;
} ss_event_scan;

/* The scan keeps a copy of `state`, which must hold nothing to release yet. Returns the copy, or NULL when memory runs
 * out. Subscribers get each event in the order in which they were added. */
void *ss_subscribe(ss_event_scan *scan, ss_subscriber subscriber, const void *state, size_t size);
/* Joins an extra pass that comes first, for a subscriber that must know later events. `state` is not copied. */
void ss_subscribe_ahead(ss_event_scan *scan, ss_subscriber subscriber, void *state);
/* Reads until no subscriber wants more, and releases the scan. A scan without subscribers reads nothing. */
ss_status ss_event_scan_run(ss_event_scan *scan, ss_error *err);
/* A whole scan for one subscriber. `state` is not copied. */
ss_status ss_event_scan_alone(ss_process *process, ss_subscriber subscriber, void *state, ss_error *err);

static inline ss_reply ss_reply_if_fits(bool fits)
{
    return fits ? SS_REPLY_MORE : SS_REPLY_NOMEM;
}

#endif
