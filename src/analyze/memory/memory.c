#include "analyze/memory/memory.h"

#include "capture/holder_note.h"
#include "capture/statements.h"

typedef struct device_state {
    ss_device_memory result;
    ss_moment now;
    ss_step_memory step;
} device_state;

/* Both passes over a process keep the same totals. In the first, the owners are not known yet. */
typedef struct memory_scan {
    ss_process *process;
    const ss_steps *steps;
    ss_window window;
    SS_VEC(device_state) devices;
    size_t step;      /* the first that has not ended */
    bool step_begun;  /* and whether it has begun, */
    bool step_closed; /* and had its update */
    bool window_begun, in_gap, lacks_steps;
    ss_time chosen;   /* INT64_MAX when there is none to wait for */
    ss_time deadline; /* no step, window or chosen moment has an edge before this */
    ss_time latest;   /* change */
    size_t next_note;
    ss_memory *out;
    bool has_owners;
    bool out_of_memory;
} memory_scan;

static bool changes_memory(const ss_event *event)
{
    return event->kind == SS_EVENT_OOM || (ss_is_alloc_or_free(event) && event->block.origin != SS_ORIGIN_SEGMENT);
}

static SS_APART void mark(memory_scan *self, device_state *state, ss_moment_kind kind, ss_time time, ss_stack stack)
{
    ss_moment *moment = &state->result.moments[kind];
    *moment = state->now;
    moment->exists = true;
    moment->time = time;
    moment->stack = stack;
    SS_VEC_EACH (device_state, each, &self->devices)
        each->result.changes = each->now.changes;
}

static void mark_all(memory_scan *self, ss_moment_kind kind, ss_time time)
{
    SS_VEC_EACH (device_state, state, &self->devices)
        mark(self, state, kind, time, 0);
}

static ss_time closing_time(const ss_step *step)
{
    return step->updated >= step->begin && step->updated && step->updated <= step->end ? step->updated : step->end;
}

static void begin_step(memory_scan *self)
{
    self->step_begun = true;
    SS_VEC_EACH (device_state, state, &self->devices)
        state->step = (ss_step_memory){self->step, state->now.bytes, state->now.owners};
}

static bool is_step_chosen(const memory_scan *self, const ss_step *step)
{
    return !self->in_gap && ss_window_holds(self->window, step->begin);
}

static void close_step(memory_scan *self, const ss_step *step)
{
    self->step_closed = true;
    SS_VEC_EACH (device_state, state, &self->devices) {
        state->step.after = state->now.owners;
        const ss_moment *earlier = &state->result.moments[SS_AFTER_STEP];
        /* A last step with no update, as when accumulation is cut off, does not displace one that had it. */
        bool earlier_is_better = earlier->exists && !step->updated && self->steps->items[earlier->step].updated;
        if (is_step_chosen(self, step) && !earlier_is_better) {
            mark(self, state, SS_AFTER_STEP, closing_time(step), 0);
            state->result.moments[SS_AFTER_STEP].step = (int64_t)self->step;
        }
    }
}

static void end_step(memory_scan *self, const ss_step *step)
{
    SS_VEC_EACH (device_state, state, &self->devices)
        if (self->has_owners && is_step_chosen(self, step) && !ss_vec_push(&state->result.steps, state->step))
            self->out_of_memory = true;
    self->lacks_steps |= self->in_gap;
    self->step++;
    self->step_begun = self->step_closed = false;
}

/* Returns the time of the next edge. */
static ss_time pass_step_edges(memory_scan *self, ss_time now)
{
    while (self->step < self->steps->count) {
        const ss_step *step = &self->steps->items[self->step];
        ss_time edge = !self->step_begun ? step->begin : !self->step_closed ? closing_time(step) : step->end;
        if (self->step_begun ? edge >= now && now != INT64_MAX : edge > now)
            return edge;
        if (!self->step_begun)
            begin_step(self);
        else if (!self->step_closed)
            close_step(self, step);
        else
            end_step(self, step);
    }
    return INT64_MAX;
}

static void measure_capacity(device_state *state, const ss_note *note)
{
    ss_device_memory *result = &state->result;
    if (strcmp(note->topic, SS_NOTE_MEMORY_LEFT) == 0 && strcmp(note->text, ss_device_name(result->device).text) == 0) {
        /* An accelerator's figure is what is left above its peak. */
        int64_t held = result->device ? result->moments[SS_AT_PEAK].bytes : state->now.bytes;
        result->capacity = ss_wrapping_add(held, note->value);
    } else if (strcmp(note->topic, SS_NOTE_ROOM) == 0 && !result->device && note->value >= 0) {
        result->capacity = ss_wrapping_add(state->now.bytes, note->value);
    }
}

/* Returns the time of the next one. */
static ss_time pass_notes(memory_scan *self, ss_time now)
{
    for (; self->next_note < self->process->notes.count; self->next_note++) {
        const ss_note *note = &self->process->notes.items[self->next_note];
        if (note->time > now)
            return note->time;
        SS_VEC_EACH (device_state, state, &self->devices)
            measure_capacity(state, note);
    }
    return INT64_MAX;
}

/* Called before an event at `now` is applied. */
static SS_APART void pass_edges(memory_scan *self, ss_time now)
{
    ss_time next_note = pass_notes(self, now);
    self->deadline = pass_step_edges(self, now);
    self->deadline = SS_MIN(self->deadline, next_note);
    if (self->chosen < now) {
        if (!self->in_gap)
            mark_all(self, SS_AT_CHOSEN, self->chosen);
        self->chosen = INT64_MAX;
    }
    if (!self->window_begun && self->window.begin <= now) {
        self->window_begun = true;
        if (self->window.begin < self->window.end)
            mark_all(self, SS_AT_PEAK, self->window.begin);
    }
    self->deadline = SS_MIN(self->deadline, self->window_begun ? self->chosen : INT64_MIN);
}

static device_state *state_of(memory_scan *self, ss_device device)
{
    SS_VEC_EACH (device_state, state, &self->devices)
        if (state->result.device == device)
            return state;
    device_state *state = ss_vec_add(&self->devices);
    self->out_of_memory |= !state;
    if (state)
        *state = (device_state){.result = {.process = self->process, .device = device}, .step = {self->step}};
    return state;
}

static void apply(memory_scan *self, device_state *state, const ss_event *event)
{
    const ss_block *block = &event->block;
    ss_device_memory *result = &state->result;
    bool in_window = ss_window_holds(self->window, event->time);
    state->now.changes++;
    result->knows_reserved |= block->reserved >= 0 || block->device;
    if (event->kind == SS_EVENT_OOM) {
        if (!in_window)
            return;
        mark(self, state, SS_AT_FAILURE, event->time, block->stack);
        result->failures++;
        result->capacity_at_failure = result->capacity;
        result->failed_bytes = block->bytes;
        result->reserved_at_failure = block->reserved;
        return;
    }
    int64_t change = event->kind == SS_EVENT_ALLOC ? block->bytes : -block->bytes;
    result->newest_bytes = change < 0 ? 0 : SS_MAX(result->newest_bytes, change);
    state->now.bytes = ss_wrapping_add(state->now.bytes, change);
    state->now.owners.bytes[block->owner] = ss_wrapping_add(state->now.owners.bytes[block->owner], change);
    if (self->has_owners && state->now.bytes > state->step.peak_bytes) {
        state->step.peak_bytes = state->now.bytes;
        state->step.at_peak = state->now.owners;
    }
    if (self->has_owners && change > 0 &&
        ss_bytes_of_passes(&state->now.owners) > ss_bytes_of_passes(&state->step.at_fullest_pass))
        state->step.at_fullest_pass = state->now.owners;
    /* Of equal peaks the last is taken: by then a leak is known for what it is, and lazy state exists. */
    const ss_moment *peak = &result->moments[SS_AT_PEAK];
    if (in_window && change >= 0 && (!peak->exists || state->now.bytes >= peak->bytes))
        mark(self, state, SS_AT_PEAK, event->time, block->stack);
}

static ss_reply see(void *opaque, ss_cursor *at, const ss_event *event)
{
    (void)at;
    memory_scan *self = opaque;
    if (!changes_memory(event))
        return SS_REPLY_MORE;
    self->in_gap |= event->kind == SS_EVENT_ALLOC && (event->block.flags & SS_BLOCK_RESUMED);
    if (event->time >= self->deadline)
        pass_edges(self, event->time);
    self->in_gap = event->kind == SS_EVENT_FREE && (event->block.flags & SS_BLOCK_CUT);
    self->latest = event->time;
    device_state *state = state_of(self, event->block.device);
    if (state)
        apply(self, state, event);
    return ss_reply_if_fits(!self->out_of_memory);
}

static void add_unseen_peak(ss_device_memory *memory, ss_window window)
{
    ss_moment *peak = &memory->moments[SS_AT_PEAK];
    SS_VEC_EACH (const ss_device_peak, logged, &memory->process->peaks) {
        if (logged->device != memory->device || logged->bytes <= peak->bytes || !ss_window_holds(window, logged->time))
            continue;
        memory->unseen_bytes = ss_wrapping_add(memory->unseen_bytes, ss_wrapping_less(logged->bytes, peak->bytes));
        peak->bytes = logged->bytes;
    }
}

static void add_device(memory_scan *self, ss_device_memory *memory)
{
    for (int kind = 0; kind < SS_MOMENT_COUNT; kind++)
        if (kind != SS_AFTER_STEP)
            memory->moments[kind].step = ss_steps_find(self->steps, memory->moments[kind].time);
    add_unseen_peak(memory, self->window);
    memory->has_gaps = self->lacks_steps;
    if (memory->moments[SS_AT_PEAK].exists || memory->failures)
        self->out_of_memory |= !ss_vec_push(self->out, *memory);
}

static ss_device_memory *find_device(const ss_memory *memory, const ss_process *process, ss_device device)
{
    SS_VEC_EACH (ss_device_memory, each, memory)
        if (each->process == process && each->device == device)
            return each;
    return NULL;
}

static void add_owners(const memory_scan *self, ss_device_memory *counted)
{
    ss_memory of_rank = ss_memory_of_rank(self->out, self->process->rank);
    ss_device_memory *memory = find_device(&of_rank, self->process, counted->device);
    if (!memory) {
        ss_vec_release(&counted->steps);
        return;
    }
    memory->steps = counted->steps;
    for (int kind = 0; kind < SS_MOMENT_COUNT; kind++)
        memory->moments[kind].owners = counted->moments[kind].owners;
    int64_t *other = &memory->moments[SS_AT_PEAK].owners.bytes[SS_OWNER_OTHER];
    *other = ss_wrapping_add(*other, memory->unseen_bytes);
}

static ss_status finish(void *opaque, ss_cursor *at, ss_error *err)
{
    (void)at;
    memory_scan *self = opaque;
    if (self->chosen > self->process->end)
        self->chosen = INT64_MAX;
    pass_edges(self, INT64_MAX);
    if (!self->in_gap)
        mark_all(self, SS_AT_END, SS_MAX(self->latest, self->process->end));
    SS_VEC_EACH (device_state, state, &self->devices) {
        if (self->has_owners)
            add_owners(self, &state->result);
        else
            add_device(self, &state->result);
    }
    ss_vec_release(&self->devices);
    return self->out_of_memory ? ss_fail_nomem(err) : SS_OK;
}

void ss_memory_subscribe(ss_event_scan *scan, const ss_trace *trace, const ss_memory_options *options, ss_memory *out)
{
    ss_process *process = scan->process;
    memory_scan start = {.process = process,
                         .steps = ss_process_main_steps(process),
                         .window = ss_step_range_window(trace, process, options->steps),
                         .chosen = options->has_chosen_time ? ss_wrapping_add(process->begin, options->chosen_time)
                                                            : INT64_MAX,
                         .deadline = INT64_MIN,
                         .latest = process->begin,
                         .out = out,
                         .has_owners = scan->owners != NULL};
    ss_subscribe(scan, (ss_subscriber){SS_WANT_MEMORY, see, finish}, &start, sizeof start);
}

typedef struct device_progress {
    uint64_t changes, next_moment; /* both count changes of memory */
} device_progress;

/* The search for the moments that the first pass found. */
typedef struct moment_search {
    ss_block_places places;
    ss_memory devices;                /* of the rank; borrowed */
    SS_VEC(device_progress) progress; /* beside those */
    size_t waiting;
} moment_search;

static void name_surroundings(ss_moment *moment, ss_cursor *cursor, uint32_t thread)
{
    size_t count;
    const ss_range *open = ss_cursor_open_ranges(cursor, thread, SIZE_MAX, &count);
    for (size_t i = 0; i < count; i++) {
        bool is_operator = open[i].category == SS_CATEGORY_OPERATOR || open[i].category == SS_CATEGORY_BACKWARD_NODE;
        if (open[i].category == SS_CATEGORY_PHASE)
            moment->phase = open[i].name;
        else if (is_operator && !moment->operator_name)
            moment->operator_name = open[i].name;
    }
}

static SS_APART ss_reply take_moments(moment_search *self, ss_cursor *at, const ss_event *event)
{
    if (!ss_block_places_see(&self->places, event))
        return SS_REPLY_NOMEM;
    ss_device_memory *memory =
        changes_memory(event) ? find_device(&self->devices, self->places.process, event->block.device) : NULL;
    if (!memory)
        return SS_REPLY_MORE;
    device_progress *progress = &self->progress.items[memory - self->devices.items];
    if (++progress->changes < progress->next_moment)
        return SS_REPLY_MORE;
    progress->next_moment = UINT64_MAX;
    for (int kind = 0; kind < SS_MOMENT_COUNT; kind++) {
        ss_moment *moment = &memory->moments[kind];
        if (moment->changes > progress->changes)
            progress->next_moment = SS_MIN(progress->next_moment, moment->changes);
        if (moment->changes != progress->changes)
            continue;
        ss_holdings_take(&self->places, at, memory->device, &moment->holdings);
        bool is_cut_short = ss_process_property(memory->process, "ending") != NULL;
        if (kind == SS_AT_END ? is_cut_short : event->time == moment->time && kind != SS_AFTER_STEP)
            name_surroundings(moment, at, event->thread);
        self->waiting--;
    }
    return self->waiting ? SS_REPLY_MORE : SS_REPLY_ENOUGH;
}

static ss_reply see_in_search(void *state, ss_cursor *at, const ss_event *event)
{
    moment_search *self = state;
    return ss_block_places_need(&self->places, event) ? take_moments(self, at, event) : SS_REPLY_MORE;
}

static ss_status end_search(void *state, ss_cursor *at, ss_error *err)
{
    (void)at;
    moment_search *self = state;
    ss_vec_release(&self->progress);
    return ss_block_places_release(&self->places, err);
}

void ss_memory_subscribe_holdings(ss_event_scan *scan, ss_memory *memory)
{
    moment_search start = {ss_block_places_start(scan->process), ss_memory_of_rank(memory, scan->process->rank)};
    SS_VEC_EACH (const ss_device_memory, device, &start.devices)
        for (size_t kind = 0; device->process == scan->process && kind < SS_MOMENT_COUNT; kind++)
            start.waiting += device->moments[kind].changes != 0;
    ss_subscriber subscriber = {SS_WANT_RANGES | SS_WANT_MEMORY | SS_SKIP_PYTHON | SS_SKIP_INNER, see_in_search,
                                end_search};
    moment_search *self = start.waiting ? ss_subscribe(scan, subscriber, &start, sizeof start) : NULL;
    scan->out_of_memory |= self && !ss_vec_extend(&self->progress, self->devices.count);
}

static int compare_devices(const void *left, const void *right)
{
    const ss_device_memory *a = left;
    const ss_device_memory *b = right;
    if (a->process->rank != b->process->rank)
        return SS_COMPARE(a->process->rank, b->process->rank);
    int by_peak = SS_COMPARE(b->moments[SS_AT_PEAK].bytes, a->moments[SS_AT_PEAK].bytes);
    return by_peak ? by_peak : SS_COMPARE(a->device, b->device);
}

void ss_memory_sort(ss_memory *memory)
{
    ss_vec_sort(memory, compare_devices);
}

ss_memory ss_memory_of_rank(const ss_memory *memory, int rank)
{
    size_t first = ss_bisect(i, memory->count, memory->items[i].process->rank < rank);
    size_t end = first;
    while (end < memory->count && memory->items[end].process->rank == rank)
        end++;
    return (ss_memory){end > first ? memory->items + first : NULL, end - first};
}

void ss_memory_release(ss_memory *memory)
{
    SS_VEC_EACH (ss_device_memory, device, memory) {
        for (size_t kind = 0; kind < SS_MOMENT_COUNT; kind++)
            ss_holdings_release(&device->moments[kind].holdings);
        ss_vec_release(&device->steps);
    }
    ss_vec_release(memory);
}
