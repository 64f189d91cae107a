#include "analyze/leaks/site_events.h"

#include "base/wrapping.h"
#include "model/stack.h"

/* The stack's largest block grew from `above` to `up_to` bytes by concatenation alone. */
typedef struct ss_concatenation {
    ss_stack stack;
    int64_t above, up_to;
} concatenation;

typedef struct ss_site_ending {
    uint64_t site;
    ss_live_total total;
} site_ending;

typedef struct stack_state {
    size_t alive;
    int64_t largest;
    size_t concatenation; /* its latest, from 1 */
} stack_state;

typedef struct gatherer {
    const ss_process *process;
    ss_time steps_end, until;
    SS_VEC(stack_state) stacks;
    bool is_past_steps;     /* something was allocated after the last step */
    SS_VEC(ss_block) freed; /* since then, and since the latest allocation */
    ss_site_events *out;
} gatherer;

static bool is_in_concatenation(const ss_process *process, ss_cursor *at, uint32_t thread)
{
    size_t count;
    const ss_range *ranges = ss_cursor_open_ranges(at, thread, SS_DEEPEST_CALLS, &count);
    size_t outermost = 0;
    while (outermost < count && ranges[outermost].category != SS_CATEGORY_OPERATOR)
        outermost++;
    const char *name = outermost < count ? ss_text(process, ranges[outermost].name) : "";
    return strcmp(name, "aten::cat") == 0 || ss_starts_with(name, "aten::concat");
}

static bool see_larger_block(gatherer *self, ss_cursor *at, const ss_event *event, ss_stack stack)
{
    stack_state *state = &self->stacks.items[stack];
    int64_t before = state->largest;
    state->largest = event->block.bytes;
    /* A history is made from the one before it, so both are alive. */
    if (state->alive < 2 || !is_in_concatenation(self->process, at, event->thread))
        return true;
    if (state->concatenation && self->out->concatenations.items[state->concatenation - 1].up_to == before) {
        self->out->concatenations.items[state->concatenation - 1].up_to = state->largest;
        return true;
    }
    state->concatenation = self->out->concatenations.count + 1;
    return ss_vec_push(&self->out->concatenations, (concatenation){stack, before, state->largest});
}

static ss_reply see(void *state, ss_cursor *at, const ss_event *event)
{
    gatherer *self = state;
    if (event->time > self->until)
        return SS_REPLY_ENOUGH;
    if (!ss_is_alloc_or_free(event))
        return SS_REPLY_MORE;
    ss_stack stack = ss_stack_without_label(self->process, event->block.stack);
    if (!ss_vec_extend(&self->stacks, (size_t)stack + 1))
        return SS_REPLY_NOMEM;
    stack_state *own = &self->stacks.items[stack];
    if (event->kind == SS_EVENT_FREE) {
        own->alive--;
        return ss_reply_if_fits(!self->is_past_steps || ss_vec_push(&self->freed, event->block));
    }
    own->alive++;
    self->is_past_steps = event->time > self->steps_end;
    self->freed.count = 0;
    return ss_reply_if_fits(event->block.bytes <= own->largest || see_larger_block(self, at, event, stack));
}

/* `numbers` has the sites that have lost a block: the number of each one's ending, from 1, or 0 when it gets none. */
static bool add_to_ending(gatherer *self, ss_map *numbers, const ss_block *block, bool is_freed)
{
    uint64_t site = ss_map_key(ss_stack_without_label(self->process, block->stack), block->device);
    uint64_t *number = ss_map_get(numbers, site);
    if (!number && is_freed) {
        /* A list that goes as a whole frees its newest item first. One that is kept to a length frees its oldest. */
        bool goes_whole = block->birth > self->steps_end;
        number = ss_map_put(numbers, site);
        if (!number || (goes_whole && !ss_vec_push(&self->out->endings, (site_ending){site})))
            return false;
        *number = goes_whole ? self->out->endings.count : 0;
    }
    if (number && *number) {
        ss_live_total *total = &self->out->endings.items[*number - 1].total;
        total->bytes = ss_wrapping_add(total->bytes, block->bytes);
        total->blocks++;
    }
    return true;
}

static ss_status finish(void *state, ss_cursor *at, ss_error *err)
{
    gatherer *self = state;
    ss_map numbers = {0};
    bool fits = true;
    SS_VEC_EACH (const ss_block, block, &self->freed)
        fits = fits && add_to_ending(self, &numbers, block, true);
    size_t count;
    const ss_block *alive = ss_cursor_live_blocks(at, &count);
    for (size_t i = 0; fits && self->out->endings.count && i < count; i++)
        add_to_ending(self, &numbers, &alive[i], false);
    ss_map_release(&numbers);
    ss_vec_release(&self->stacks);
    ss_vec_release(&self->freed);
    return fits ? SS_OK : ss_fail_nomem(err);
}

void ss_site_events_subscribe(ss_event_scan *scan, const ss_step *steps, size_t count, ss_time until,
                              ss_site_events *out)
{
    *out = (ss_site_events){.is_whole = until == INT64_MAX};
    bool has_ending = count && count <= SS_LONGEST_RUN_WITH_ENDING;
    gatherer start = {scan->process, has_ending ? steps[count - 1].end : INT64_MAX, until, .out = out};
    ss_subscribe(scan, (ss_subscriber){SS_WANT_MEMORY | SS_WANT_NESTING | SS_SKIP_PYTHON | SS_SKIP_INNER, see, finish},
                 &start, sizeof start);
}

void ss_site_events_release(ss_site_events *events)
{
    ss_vec_release(&events->concatenations);
    ss_vec_release(&events->endings);
}

bool ss_site_events_concatenated(const ss_site_events *events, ss_stack stack, int64_t bytes, bool or_later)
{
    SS_VEC_EACH (const concatenation, each, &events->concatenations)
        if (each->stack == stack && (or_later || each->above < bytes) && bytes <= each->up_to)
            return true;
    return false;
}

ss_live_total ss_site_events_ending(const ss_site_events *events, ss_stack stack, ss_device device)
{
    SS_VEC_EACH (const site_ending, each, &events->endings)
        if (each->site == ss_map_key(stack, device))
            return each->total;
    return (ss_live_total){0};
}
