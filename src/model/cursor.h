/* cursor.h - one pass over a process's events, in time order. Analyses share one through scan.h.
 *
 * The cursor tracks open ranges and live blocks, so END and FREE carry everything that BEGIN and ALLOC did, and every
 * BEGIN gets its END: at a gap and where the record stops, open ranges end with SS_RANGE_CUT. At a gap, live blocks
 * are freed with SS_BLOCK_CUT, then comes the GAP event, then those still alive return with SS_BLOCK_RESUMED and the
 * same ids. Blocks alive where the record stops are not freed. An END or FREE of something unknown is dropped.
 *
 *     while ((event = ss_cursor_next(cursor))) ...
 *     status = ss_cursor_close(cursor, err); */
#ifndef SS_MODEL_CURSOR_H
#define SS_MODEL_CURSOR_H

#include "model/owner_log.h"
#include "model/process.h"

typedef struct ss_cursor ss_cursor;

/* `wanted` is a set of SS_WANT_ bits. */
ss_status ss_cursor_open(ss_process *process, unsigned wanted, ss_cursor **out, ss_error *err);
/* From now on a block's `owner` is the log's for its whole life, whatever a TAG says. Call it before the first event.
 * A log that is NULL or empty changes nothing. */
void ss_cursor_use_owners(ss_cursor *cursor, const ss_owner_log *owners);
/* Lets the source leave out events before `begin` and after `end`. What it leaves out at the start looks like a gap.
 * Call it before the first event. */
void ss_cursor_narrow(ss_cursor *cursor, ss_time begin, ss_time end);
/* Valid until the next call. NULL at the end, and after a failure, which ss_cursor_close() reports. */
const ss_event *ss_cursor_next(ss_cursor *cursor);
/* Accepts NULL. */
ss_status ss_cursor_close(ss_cursor *cursor, ss_error *err);

typedef enum ss_reply { SS_REPLY_MORE, SS_REPLY_ENOUGH, SS_REPLY_NOMEM } ss_reply;

/* The listeners to each kind of event form a chain. The ranges with SS_RANGE_INNER have one more. */
enum { SS_INNER_CHAIN = SS_EVENT_KIND_COUNT, SS_CHAIN_COUNT };

typedef struct ss_listener {
    ss_reply (*on_event)(void *state, ss_cursor *at, const ss_event *event);
    void *state;
    struct ss_listener *next[SS_CHAIN_COUNT];
} ss_listener;

/* For scan.c: the loop over ss_cursor_next(), without a call for each event. When a listener wants no more, `on_reply`
 * may change the chains, and returns whether to go on. */
void ss_cursor_send(ss_cursor *cursor, ss_listener *const first[SS_CHAIN_COUNT],
                    bool (*on_reply)(void *context, ss_listener *listener, ss_reply reply), void *context);

/* These describe the moment just after the latest event, and last until the next one. */

/* The `most` innermost of the thread's open ranges that are not async, outermost first. A pass that asks at every event
 * needs a limit, because ranges that overlap can pile up without end. */
const ss_range *ss_cursor_open_ranges(ss_cursor *cursor, uint32_t thread, size_t most, size_t *count);
enum { SS_DEEPEST_CALLS = 256 }; /* more than operators and labels really nest */
/* In no order. Accepts NULL. */
const ss_block *ss_cursor_live_blocks(const ss_cursor *cursor, size_t *count);
/* Bytes alive on the device. Blocks of origin SS_ORIGIN_SEGMENT hold other blocks, so they are not counted. */
int64_t ss_cursor_live_bytes(const ss_cursor *cursor, ss_device device);

#endif
