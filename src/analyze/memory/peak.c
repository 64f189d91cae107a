#include "analyze/memory/peak.h"

#include "analyze/memory/owners.h"
#include "base/wrapping.h"

/* A block's owner depends on the phase in which it was born, and on whether it outlasts the ends of two steps. */
enum { STEPS_BEFORE = 2, STEPS_AFTER = 3 };

static ss_reply add_up_to_peak(void *state, ss_cursor *at, const ss_event *event)
{
    ss_peak *peak = *(ss_peak **)state;
    const ss_block *block = &event->block;
    if (!ss_is_alloc_or_free(event) || block->device != peak->device || block->origin == SS_ORIGIN_SEGMENT)
        return SS_REPLY_MORE;
    int64_t *bytes = &peak->owners.bytes[block->owner];
    *bytes = ss_wrapping_add(*bytes, event->kind == SS_EVENT_ALLOC ? block->bytes : -block->bytes);
    peak->has_owners = ss_cursor_live_bytes(at, peak->device) == peak->bytes;
    return peak->has_owners ? SS_REPLY_ENOUGH : SS_REPLY_MORE;
}

ss_status ss_peak_find_owners(ss_peak *peak, ss_process *process, ss_time time, const ss_leaks *leaks, ss_error *err)
{
    const ss_steps *steps = ss_process_main_steps(process);
    size_t step = ss_steps_ended_before(steps, time);
    ss_time begin = step > STEPS_BEFORE ? steps->items[step - STEPS_BEFORE].begin : INT64_MIN;
    ss_time end = step + STEPS_AFTER < steps->count ? steps->items[step + STEPS_AFTER].end : INT64_MAX;
    ss_owner_log owners = {0};
    ss_event_scan inference = {process, .begin = begin, .end = end};
    ss_owners_subscribe(&inference, &owners);
    ss_status status = ss_event_scan_run(&inference, err);
    if (status == SS_OK) {
        ss_owners_mark_leaks(&owners, process, leaks);
        ss_event_scan sum = {process, &owners, begin, end};
        ss_subscribe(&sum, (ss_subscriber){SS_WANT_MEMORY, add_up_to_peak}, (const void *)&peak, sizeof(ss_peak *));
        status = ss_event_scan_run(&sum, err);
    }
    ss_owner_log_release(&owners);
    return status;
}
