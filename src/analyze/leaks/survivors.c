#include "analyze/leaks/survivors.h"

#include "model/scan.h"

typedef struct mark_counter {
    const ss_process *process;
    const char *mark;
    int64_t first;
    ss_time times[SS_MARKS_NEEDED];
    ss_survivors *out;
} mark_counter;

static int by_device_and_age(const void *left, const void *right)
{
    const ss_block *a = left;
    const ss_block *b = right;
    return a->device != b->device ? SS_COMPARE(a->device, b->device) : SS_COMPARE(a->birth, b->birth);
}

static bool take_born_between(const ss_cursor *cursor, ss_time begin, ss_time end, ss_survivors *out)
{
    size_t count;
    const ss_block *blocks = ss_cursor_live_blocks(cursor, &count);
    for (size_t i = 0; i < count; i++)
        if (blocks[i].birth >= begin && blocks[i].birth <= end && !ss_vec_push(&out->blocks, blocks[i]))
            return false;
    ss_vec_sort(&out->blocks, by_device_and_age);
    return true;
}

static ss_reply see(void *state, ss_cursor *at, const ss_event *event)
{
    mark_counter *self = state;
    ss_survivors *out = self->out;
    if (event->kind != SS_EVENT_MARK || strcmp(ss_text(self->process, event->range.name), self->mark) != 0)
        return SS_REPLY_MORE;
    if (out->marks >= self->first)
        self->times[out->marks - self->first] = event->time;
    out->is_judged = ++out->marks - self->first == SS_MARKS_NEEDED;
    if (!out->is_judged)
        return SS_REPLY_MORE;
    return take_born_between(at, self->times[0], self->times[1], out) ? SS_REPLY_ENOUGH : SS_REPLY_NOMEM;
}

ss_status ss_survivors_find(ss_process *process, const char *mark, int64_t first, ss_survivors *out, ss_error *err)
{
    *out = (ss_survivors){0};
    mark_counter counter = {process, mark, first, .out = out};
    return ss_event_scan_alone(process, (ss_subscriber){SS_WANT_RANGES | SS_WANT_MEMORY, see}, &counter, err);
}
