/* pass.h - a cursor (model/cursor.h) for writers. It keeps to a window of time. At a range's END it still has the
 * details that came with the BEGIN.
 *
 * Ranges that are open as the window starts begin there with SS_RANGE_RESUMED, and blocks that are alive come as
 * allocations with SS_BLOCK_RESUMED. Ranges that are open as it ends are ended there with SS_RANGE_CUT. Device work
 * that began or was launched inside the window is kept whole, however late it ran. */
#ifndef SS_EXPORT_PASS_H
#define SS_EXPORT_PASS_H

#include "analyze/window.h"
#include "base/wrapping.h"
#include "model/cursor.h"

static inline bool ss_window_holds_step(ss_window window, const ss_step *step)
{
    return step->begin >= window.begin && step->end <= window.end;
}

typedef struct ss_open_range {
    ss_range range;
    ss_detail *opening; /* the detail given at BEGIN, or NULL */
    uint64_t number;    /* from 1, in order of beginning; the same in every pass */
    uint64_t parent;    /* the number of the range around it on its thread, or 0 */
    ss_stack parent_stack;
    ss_time nested; /* spent so far in the ranges directly inside it */
    uint64_t note;  /* the writer's own, from BEGIN to END */
    uint64_t parent_note;
    bool crossed; /* set by END: it overlaps another range of its thread, and neither contains the other */
} ss_open_range;

/* Whether the range has a place among the parents and children of its thread. */
static inline bool ss_range_nests(const ss_range *range)
{
    return !(range->flags & SS_RANGE_ASYNC) && range->category != SS_CATEGORY_PHASE;
}

static inline ss_time ss_open_range_duration(const ss_open_range *span, const ss_event *end)
{
    return ss_wrapping_less(end->time, span->range.begin);
}

/* A process to write, and the part of it. */
typedef struct ss_export_part {
    ss_process *process;
    ss_window window;
    const ss_owner_log *owners; /* or NULL */
} ss_export_part;

typedef struct ss_pass ss_pass;

ss_status ss_pass_open(const ss_export_part *part, unsigned wanted, ss_pass **out, ss_error *err);
const ss_event *ss_pass_next(ss_pass *pass);
ss_status ss_pass_close(ss_pass *pass, ss_error *err);

/* The range that the latest event began or ended. Valid until the next event. */
ss_open_range *ss_pass_span(ss_pass *pass);
/* Bytes alive on the device after the latest event; segments are not counted. */
int64_t ss_pass_live_bytes(const ss_pass *pass, ss_device device);

#endif
