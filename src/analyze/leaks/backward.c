/* An accelerator's backward pass runs on a thread with no Python stack, so all that it allocates has one site: the call
 * of backward(). The events of a few steps say which forward lines the blocks that stay belong to. */
#include "analyze/forward.h"
#include "analyze/leaks/context.h"
#include "analyze/memory/stack_hints.h"
#include "model/cursor.h"
#include "model/stack.h"

/* Blocks count when they are born in the first so many steps of the growth, and outlast as many more. */
enum { STEPS_WATCHED = 8 };

typedef struct watch {
    const ss_growth *growth;
    const ss_frame *frame;
    ss_time first_birth, last_birth, end;
    ss_map blocks;        /* id to forward stack */
    SS_VEC(int64_t) kept; /* bytes by forward stack */
} watch;

static bool is_watched(const watch *self, const ss_event *event)
{
    if (event->block.device != self->growth->device || event->time < self->first_birth ||
        event->time > self->last_birth)
        return false;
    const ss_frame *frame = ss_stack_user_frame(self->growth->process, event->block.stack);
    return frame && frame->file == self->frame->file && frame->line == self->frame->line;
}

static bool see(watch *self, const ss_forward_join *join, const ss_event *event)
{
    uint64_t stack;
    if (event->kind == SS_EVENT_FREE && ss_map_remove(&self->blocks, event->block.id, &stack))
        self->kept.items[stack] -= event->block.bytes;
    if (event->kind != SS_EVENT_ALLOC || !is_watched(self, event))
        return true;
    stack = ss_forward_join_stack(join, event->thread, event->block.stack);
    uint64_t *slot = ss_vec_extend(&self->kept, stack + 1) ? ss_map_put(&self->blocks, event->block.id) : NULL;
    if (slot) {
        *slot = stack;
        self->kept.items[stack] += event->block.bytes;
    }
    return slot;
}

static void watch_steps(ss_leak_context *context, watch *self)
{
    ss_cursor *cursor;
    if (ss_cursor_open(context->process, SS_WANT_RANGES | SS_WANT_MEMORY, &cursor, NULL) != SS_OK)
        return;
    ss_forward_join join = {.process = context->process};
    for (const ss_event *event; (event = ss_cursor_next(cursor)) && event->time <= self->end;) {
        ss_forward_join_see(&join, event);
        context->out_of_memory |= !see(self, &join, event);
    }
    context->out_of_memory |= ss_forward_join_release(&join, NULL) != SS_OK;
    ss_cursor_close(cursor, NULL); /* damage is among the process's flaws */
}

static bool add_share(ss_growth *growth, ss_growth_line share)
{
    SS_VEC_EACH (ss_growth_line, line, &growth->lines) {
        if (line->in_backward && share.in_backward && line->frame->file == share.frame->file &&
            line->frame->line == share.frame->line) {
            line->stack = share.bytes > line->bytes ? share.stack : line->stack;
            line->bytes_per_step += share.bytes_per_step;
            line->bytes += share.bytes;
            return true;
        }
    }
    return ss_vec_push(&growth->lines, share);
}

/* Puts its shares at the end of the growth's lines, and returns whether there were any. */
static bool split_line(ss_leak_context *context, ss_growth *growth, ss_growth_line whole)
{
    const ss_step *steps = context->series.steps;
    int64_t first = SS_MAX(growth->first_step, 0);
    int64_t count = SS_MIN((growth->last_step - first) / 2, STEPS_WATCHED);
    if (count < 1)
        return false;
    watch self = {growth, whole.frame, steps[first + 1].begin, steps[first + count].end, steps[first + 2 * count].end};
    watch_steps(context, &self);
    double total = 0;
    SS_VEC_EACH (const int64_t, bytes, &self.kept)
        total += (double)*bytes;
    for (ss_stack stack = 0; stack < self.kept.count; stack++) {
        if (self.kept.items[stack] <= 0)
            continue;
        double share = (double)self.kept.items[stack] / total;
        const ss_frame *frame = ss_stack_user_frame(context->process, stack);
        ss_growth_line line = {frame ? frame : whole.frame, frame ? stack : whole.stack, share * whole.bytes_per_step,
                               (int64_t)(share * (double)whole.bytes), .in_backward = true};
        context->out_of_memory |= !add_share(growth, line);
    }
    ss_map_release(&self.blocks);
    ss_vec_release(&self.kept);
    return total > 0;
}

void ss_leak_charge_forward_lines(ss_leak_context *context, ss_growth *growth)
{
    if (!growth->device || !(context->process->has & SS_HAS_OPERATORS))
        return;
    ss_stack_hints hints = {.process = context->process};
    for (size_t i = growth->lines.count; i-- > 0;) {
        ss_growth_line line = growth->lines.items[i];
        if (line.frame && !line.in_backward && ss_stack_hints_get(&hints, line.stack).phase == SS_PHASE_BACKWARD &&
            split_line(context, growth, line))
            growth->lines.items[i] = growth->lines.items[--growth->lines.count];
    }
    ss_vec_release(&hints.known);
}
