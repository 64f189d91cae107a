/* Charges a leak in an accelerator's backward pass to the forward lines that caused it.
 *
 * That pass runs on a thread with no Python stack, so all that it allocates has one site: the call of backward(). The
 * events of a few steps show which forward lines the blocks that stay belong to. */
#include "analyze/leaks/context.h"

#include "analyze/forward.h"
#include "analyze/leaks/leaks.h"
#include "analyze/memory/stack_hints.h"
#include "model/stack.h"

/* Blocks count when they are born in the first so many steps of the growth, and outlast as many more. */
enum { STEPS_WATCHED = 8 };

typedef struct watch {
    ss_growth *growth;
    ss_growth_line whole;
    ss_forward_join join;
    ss_map blocks;        /* id to forward stack */
    SS_VEC(int64_t) kept; /* bytes by forward stack */
} watch;

void ss_growth_find_backward_calls(ss_growth *growth, const ss_step *steps)
{
    int64_t first = SS_MAX(growth->first_step, 0);
    int64_t count = SS_MIN((growth->last_step - first) / 2, STEPS_WATCHED);
    if (!growth->device || !(growth->process->has & SS_HAS_OPERATORS) || count < 1)
        return;
    growth->watched.first_birth = steps[first + 1].begin;
    growth->watched.last_birth = steps[first + count].end;
    growth->watched.end = steps[first + 2 * count].end;
    ss_stack_hints hints = {.process = growth->process};
    SS_VEC_EACH (ss_growth_line, line, &growth->lines)
        line->calls_backward = line->frame && ss_stack_hints_get(&hints, line->stack).phase == SS_PHASE_BACKWARD;
    ss_vec_release(&hints.known);
}

static bool is_watched(const watch *self, const ss_event *event)
{
    const ss_growth *growth = self->growth;
    if (event->block.device != growth->device || event->time < growth->watched.first_birth ||
        event->time > growth->watched.last_birth)
        return false;
    const ss_frame *frame = ss_stack_user_frame(growth->process, event->block.stack);
    return frame && ss_line_key(frame) == ss_line_key(self->whole.frame);
}

static ss_reply see(void *state, ss_cursor *at, const ss_event *event)
{
    (void)at;
    watch *self = state;
    if (event->time > self->growth->watched.end)
        return SS_REPLY_ENOUGH;
    ss_forward_join_see(&self->join, event);
    uint64_t stack;
    if (event->kind == SS_EVENT_FREE && ss_map_remove(&self->blocks, event->block.id, &stack))
        self->kept.items[stack] -= event->block.bytes;
    if (event->kind != SS_EVENT_ALLOC || !is_watched(self, event))
        return SS_REPLY_MORE;
    stack = ss_forward_join_stack(&self->join, event->thread, event->block.stack);
    if (!ss_vec_extend(&self->kept, stack + 1) || !ss_map_set(&self->blocks, event->block.id, stack))
        return SS_REPLY_NOMEM;
    self->kept.items[stack] += event->block.bytes;
    return SS_REPLY_MORE;
}

static bool add_share(ss_growth *growth, ss_growth_line share)
{
    SS_VEC_EACH (ss_growth_line, line, &growth->lines) {
        if (line->in_backward && share.in_backward && ss_line_key(line->frame) == ss_line_key(share.frame)) {
            line->stack = share.bytes > line->bytes ? share.stack : line->stack;
            line->bytes_per_step += share.bytes_per_step;
            line->bytes += share.bytes;
            return true;
        }
    }
    return ss_vec_push(&growth->lines, share);
}

static ss_status split_line(void *state, ss_cursor *at, ss_error *err)
{
    (void)at;
    watch *self = state;
    ss_growth *growth = self->growth;
    const ss_growth_line *whole = &self->whole;
    double total = 0;
    SS_VEC_EACH (const int64_t, bytes, &self->kept)
        total += (double)*bytes;
    bool fits = true;
    for (ss_stack stack = 0; stack < self->kept.count; stack++) {
        if (self->kept.items[stack] <= 0)
            continue;
        double share = (double)self->kept.items[stack] / total;
        const ss_frame *frame = ss_stack_user_frame(growth->process, stack);
        fits &= add_share(growth, (ss_growth_line){frame ? frame : whole->frame, frame ? stack : whole->stack,
                                                   share * whole->bytes_per_step,
                                                   (int64_t)(share * (double)whole->bytes), .in_backward = true});
    }
    for (size_t i = growth->lines.count; total > 0 && i-- > 0;)
        if (growth->lines.items[i].calls_backward && growth->lines.items[i].stack == whole->stack)
            growth->lines.items[i] = growth->lines.items[--growth->lines.count];
    ss_growth_sort_lines(growth);
    ss_map_release(&self->blocks);
    ss_vec_release(&self->kept);
    SS_TRY(ss_forward_join_release(&self->join, err));
    return fits ? SS_OK : ss_fail_nomem(err);
}

static void watch_growths(ss_event_scan *scan, ss_growths *growths)
{
    ss_subscriber subscriber = {SS_WANT_RANGES | SS_WANT_MEMORY | SS_SKIP_PYTHON, see, split_line};
    SS_VEC_EACH (ss_growth, growth, growths)
        for (size_t i = 0; growth->process == scan->process && i < growth->lines.count; i++)
            if (growth->lines.items[i].calls_backward)
                ss_subscribe(scan, subscriber, &(watch){growth, growth->lines.items[i], {scan->process}},
                             sizeof(watch));
}

void ss_leaks_subscribe_backward(ss_event_scan *scan, ss_leaks *leaks)
{
    watch_growths(scan, &leaks->leaks);
    watch_growths(scan, &leaks->growth);
}
