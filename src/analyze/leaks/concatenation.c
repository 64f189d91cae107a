/* Which growing sites hold a history that is concatenated anew in each step. One pass over the events finds them all.
 */
#include "analyze/leaks/context.h"
#include "model/cursor.h"
#include "model/stack.h"

typedef struct watched_stack {
    size_t alive;   /* blocks */
    size_t waiting; /* one more than the index of a question about it */
} watched_stack;

typedef struct question {
    ss_growing_site *growing;
    int64_t bytes; /* other blocks may come and go on the same line, so the first one this large decides */
    size_t next;   /* about the same stack on another device */
} question;

typedef struct search {
    ss_process *process;
    ss_cursor *cursor;
    SS_VEC(watched_stack) stacks;
    SS_VEC(question) questions;
    size_t unanswered;
} search;

static bool ask(search *self, ss_growing_site *growing)
{
    ss_stack stack = ss_stack_without_label(self->process, growing->site->stack);
    ss_live_total grown = ss_live_totals_at(&growing->site->levels, growing->trend.first_step + growing->trend.period);
    if (!ss_vec_extend(&self->stacks, (size_t)stack + 1) ||
        !ss_vec_push(&self->questions,
                     (question){growing, grown.bytes / SS_MAX(grown.blocks, 1), self->stacks.items[stack].waiting}))
        return false;
    self->unanswered = self->stacks.items[stack].waiting = self->questions.count;
    return true;
}

static bool is_in_concatenation(const search *self, uint32_t thread)
{
    size_t count;
    const ss_range *ranges = ss_cursor_open_ranges(self->cursor, thread, &count);
    size_t outermost = 0;
    while (outermost < count && ranges[outermost].category != SS_CATEGORY_OPERATOR)
        outermost++;
    const char *name = outermost < count ? ss_text(self->process, ranges[outermost].name) : "";
    return strcmp(name, "aten::cat") == 0 || ss_starts_with(name, "aten::concat");
}

static void see(search *self, const ss_event *event)
{
    if (event->kind != SS_EVENT_ALLOC && event->kind != SS_EVENT_FREE)
        return;
    ss_stack site = ss_stack_without_label(self->process, event->block.stack);
    if (site >= self->stacks.count)
        return;
    watched_stack *stack = &self->stacks.items[site];
    stack->alive = event->kind == SS_EVENT_ALLOC ? stack->alive + 1 : stack->alive - 1;
    for (size_t *link = &stack->waiting; *link && event->kind == SS_EVENT_ALLOC;) {
        question *asked = &self->questions.items[*link - 1];
        if (event->block.bytes < asked->bytes) {
            link = &asked->next;
            continue;
        }
        /* A history is made from the one before it, so both are alive. */
        asked->growing->is_concatenated = stack->alive > 1 && is_in_concatenation(self, event->thread);
        *link = asked->next;
        self->unanswered--;
    }
}

void ss_leak_find_concatenations(ss_leak_context *context)
{
    if (!(context->process->has & SS_HAS_OPERATORS))
        return;
    search self = {.process = context->process};
    SS_VEC_EACH (ss_growing_site, growing, &context->growing_sites)
        context->out_of_memory |= growing->follows_batch_size && !ask(&self, growing);
    if (self.unanswered && ss_cursor_open(self.process, SS_WANT_RANGES | SS_WANT_MEMORY, &self.cursor, NULL) == SS_OK)
        for (const ss_event *event; self.unanswered && (event = ss_cursor_next(self.cursor));)
            see(&self, event);
    ss_cursor_close(self.cursor, NULL); /* damage is among the process's flaws */
    ss_vec_release(&self.stacks);
    ss_vec_release(&self.questions);
}
