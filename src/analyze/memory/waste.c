#include "analyze/memory/waste.h"

#include "analyze/results.h"
#include "base/wrapping.h"
#include "model/stack.h"

enum { LEAST_SAVING_DIVISOR = 10000 }; /* a loss or a counter is no waste worth a line */

typedef SS_VEC(uint64_t) block_ids;

typedef struct thread_state {
    ss_use use;
    uint64_t operator_id; /* + 1, of the outermost one; 0 outside */
    uint64_t node_id;     /* likewise, of the engine's work on a backward node */
    uint64_t sources[SS_MOST_SOURCES + 1];
    bool has_more_sources;
    block_ids used_by_operator, used_by_statement;
} thread_state;

typedef struct search {
    ss_waits waits;
    SS_VEC(thread_state) threads;
    ss_user_frames user_frames;
    uint64_t operators, statements;
    bool has_compiled_code;
    ss_wastes *out;
} search;

const char *ss_waste_kind_name(ss_waste_kind kind)
{
    static const char *const names[SS_WASTE_KIND_COUNT] = {"early_allocation", "late_release", "idle"};
    return names[kind];
}

static const ss_frame *user_frame(search *self, ss_stack stack)
{
    return ss_recall_user_frame(&self->user_frames, self->waits.process, stack);
}

static void begin_waits(search *self, const thread_state *thread, block_ids *ids, ss_waste_kind kind)
{
    SS_VEC_EACH (const uint64_t, id, ids) {
        ss_tracked_block *block = ss_waits_find(&self->waits, *id);
        if (block && block->last.statement == thread->use.statement)
            ss_waits_begin(&self->waits, block, kind);
    }
    ids->count = 0;
}

/* The user can free a tensor only between statements, so its lateness starts there and not with the operator's end. */
static void move_to(search *self, thread_state *thread, ss_stack stack)
{
    const ss_frame *frame = user_frame(self, stack);
    if (thread->use.statement && frame == thread->use.frame)
        return;
    begin_waits(self, thread, &thread->used_by_statement, SS_LATE_RELEASE);
    thread->use.frame = frame;
    thread->use.statement = ++self->statements;
}

/* A statement that runs again and again would list every block that it ever made. */
static void drop_the_dead(search *self, block_ids *ids)
{
    size_t kept = 0;
    SS_VEC_EACH (const uint64_t, id, ids)
        if (ss_waits_find(&self->waits, *id))
            ids->items[kept++] = *id;
    ids->count = kept;
}

static void list_block(search *self, block_ids *ids, uint64_t id)
{
    if (ids->count > 2 * self->waits.blocks.count + 64)
        drop_the_dead(self, ids);
    self->waits.out_of_memory |= !ss_vec_push(ids, id);
}

static void add_source(thread_state *thread, uint64_t id)
{
    size_t at = 0;
    while (at < SS_MOST_SOURCES && thread->sources[at] && thread->sources[at] != id)
        at++;
    if (at < SS_MOST_SOURCES)
        thread->sources[at] = id;
    thread->has_more_sources |= at == SS_MOST_SOURCES;
}

/* Any argument is a use: even for a view or a shape, the tensor has to be there. */
static void see_arguments(search *self, thread_state *thread, const ss_detail *detail)
{
    for (uint32_t i = 0; detail && i < detail->argument_count; i++) {
        const ss_argument *argument = &detail->arguments[i];
        ss_tracked_block *block = ss_waits_find_address(&self->waits, argument->device, argument->address);
        if (!block || (!block->was_used && block->last.operators == thread->use.operators))
            continue; /* the operator is filling in its own result */
        if (argument->access & SS_ACCESS_WRITE)
            block->written = thread->use.operators;
        add_source(thread, block->block.id);
        if (block->last.operators == thread->use.operators)
            continue;
        list_block(self, &thread->used_by_operator, block->block.id);
        if (block->last.statement != thread->use.statement)
            list_block(self, &thread->used_by_statement, block->block.id);
        ss_waits_use(&self->waits, block, &thread->use);
    }
}

/* Its kernels use tensors without going through operators. */
static bool is_opaque(const char *name)
{
    return strstr(name, "Torch-Compiled Region") || strstr(name, "CompiledFunction") ||
           strstr(name, "CompiledFxGraph") || ss_starts_with(name, "triton_");
}

static void see_begin(search *self, thread_state *thread, const ss_range *range)
{
    const char *name = ss_text(self->waits.process, range->name);
    if (!thread->operator_id && is_opaque(name)) {
        self->waits.opaque++;
        self->has_compiled_code = true;
    }
    bool is_engine = range->category == SS_CATEGORY_BACKWARD_NODE || ss_starts_with(name, "autograd::engine");
    if (is_engine && !thread->node_id) {
        thread->node_id = range->id + 1;
        thread->use.in_backward = true;
    }
    if (is_engine || range->category != SS_CATEGORY_OPERATOR)
        return;
    if (!thread->operator_id) {
        move_to(self, thread, range->stack);
        thread->use.operators = ++self->operators;
        memset(thread->sources, 0, sizeof thread->sources);
        thread->has_more_sources = false;
        /* A custom autograd function has the user's statements inside it. */
        thread->operator_id = strstr(name, "::") ? range->id + 1 : 0;
    }
    see_arguments(self, thread, range->detail);
}

static void see_end(search *self, thread_state *thread, const ss_range *range)
{
    if (thread->operator_id == range->id + 1) {
        thread->operator_id = 0;
        begin_waits(self, thread, &thread->used_by_operator, SS_IDLENESS);
    } else if (!thread->operator_id && is_opaque(ss_text(self->waits.process, range->name))) {
        self->waits.opaque++;
    }
    if (thread->node_id == range->id + 1) {
        thread->node_id = 0;
        thread->use.in_backward = false;
    }
}

static void see_alloc(search *self, thread_state *thread, const ss_block *block)
{
    bool is_new = !(block->flags & SS_BLOCK_RESUMED) && block->origin != SS_ORIGIN_EARLIER;
    if (!thread->operator_id) {
        move_to(self, thread, is_new ? block->stack : 0);
        thread->use.operators = ++self->operators;
    }
    bool is_movable = is_new && thread->operator_id && !thread->has_more_sources;
    ss_waits_add(&self->waits, block, user_frame(self, block->stack), &thread->use,
                 is_movable ? thread->sources : NULL);
    list_block(self, &thread->used_by_statement, block->id);
    if (thread->operator_id)
        list_block(self, &thread->used_by_operator, block->id);
}

/* Where the record stops, what a backward pass or an update was still to use has not been kept too long. */
static void remove_unfreed(search *self, ss_tracked_block *block)
{
    ss_owner owner = block->block.owner;
    bool may_be_needed =
        (owner == SS_OWNER_ACTIVATION && self->waits.process->flaws.count) || owner == SS_OWNER_OPTIMIZER_STATE;
    ss_waits_remove(&self->waits, block, !may_be_needed);
}

static void see_free(search *self, const thread_state *thread, const ss_block *freed)
{
    ss_tracked_block *block = ss_waits_find(&self->waits, freed->id);
    if (!block)
        return;
    ss_waste_site *site = &self->waits.sites.items[block->site];
    site->fixes[SS_EARLY_ALLOCATION].is_rebound |=
        site->newest_statement == thread->use.statement && block->last.statement != thread->use.statement;
    if (freed->flags & SS_BLOCK_CUT)
        remove_unfreed(self, block);
    else
        ss_waits_remove(&self->waits, block, !thread->use.in_backward); /* else autograd had saved it */
}

static ss_reply see(void *state, ss_cursor *at, const ss_event *event)
{
    (void)at;
    search *self = state;
    bool is_range = event->kind == SS_EVENT_BEGIN || event->kind == SS_EVENT_END;
    uint32_t index = is_range ? event->range.thread : event->thread;
    if (!ss_vec_extend(&self->threads, (size_t)index + 1))
        return SS_REPLY_NOMEM;
    thread_state *thread = &self->threads.items[index];
    thread->use.time = event->time;
    if (event->kind == SS_EVENT_BEGIN)
        see_begin(self, thread, &event->range);
    else if (event->kind == SS_EVENT_END)
        see_end(self, thread, &event->range);
    else if (event->kind == SS_EVENT_ALLOC && event->block.origin != SS_ORIGIN_SEGMENT)
        see_alloc(self, thread, &event->block);
    else if (event->kind == SS_EVENT_FREE)
        see_free(self, thread, &event->block);
    return ss_reply_if_fits(!self->waits.out_of_memory);
}

static int compare_fixes(const void *left, const void *right)
{
    const ss_waste *a = left;
    const ss_waste *b = right;
    if (a->saves != b->saves)
        return SS_COMPARE(b->saves, a->saves);
    return a->kind != b->kind ? SS_COMPARE(a->kind, b->kind) : SS_COMPARE(a->allocated.line, b->allocated.line);
}

static bool report_device(search *self, uint32_t index, ss_wastes *out)
{
    ss_waste_device *device = &self->waits.devices.items[index];
    int64_t peak = ss_high_marks_peak(&device->levels);
    ss_device_waste *report = ss_vec_add(out);
    if (!report || device->levels.out_of_memory)
        return false;
    *report = (ss_device_waste){self->waits.process, device->device, peak,
                                ss_wrapping_less(peak, ss_what_if_peak(&device->together, &device->levels)),
                                .has_compiled_code = self->has_compiled_code};
    SS_VEC_EACH (ss_waste_site, site, &self->waits.sites) {
        for (size_t kind = 0; site->device == index && kind < SS_WASTE_KIND_COUNT; kind++) {
            site->fixes[kind].saves = ss_wrapping_less(peak, ss_what_if_peak(&site->what_ifs[kind], &device->levels));
            if (site->fixes[kind].saves > peak / LEAST_SAVING_DIVISOR &&
                !ss_vec_push(&report->fixes, site->fixes[kind]))
                return false;
        }
    }
    ss_vec_sort(&report->fixes, compare_fixes);
    return true;
}

static ss_time usual_step_time(const ss_process *process)
{
    const ss_steps *steps = ss_process_main_steps(process);
    if (!steps->count)
        return ss_wrapping_less(process->end, process->begin);
    return ss_wrapping_less(ss_vec_last(steps)->end, steps->items[0].begin) / (ss_time)steps->count;
}

static ss_status finish(void *state, ss_cursor *at, ss_error *err)
{
    (void)at;
    search *self = state;
    while (self->waits.blocks.count)
        remove_unfreed(self, ss_vec_last(&self->waits.blocks));
    bool fits = !self->waits.out_of_memory;
    for (uint32_t device = 0; fits && device < self->waits.devices.count; device++)
        fits = report_device(self, device, self->out);
    SS_VEC_EACH (thread_state, thread, &self->threads) {
        ss_vec_release(&thread->used_by_operator);
        ss_vec_release(&thread->used_by_statement);
    }
    ss_vec_release(&self->threads);
    ss_vec_release(&self->user_frames);
    ss_waits_release(&self->waits);
    return fits ? SS_OK : ss_fail_nomem(err);
}

static bool can_judge(const ss_process *process)
{
    return process->role == SS_ROLE_RANK && (process->has & SS_HAS_MEMORY) && (process->has & SS_HAS_ACCESSES);
}

ss_status ss_waste_analyze(ss_trace *trace, ss_step_range steps, int64_t idle_operators, ss_wastes *out, ss_error *err)
{
    *out = (ss_wastes){0};
    bool has_accesses = false;
    for (size_t i = 0; i < trace->processes.count; i++)
        has_accesses |= can_judge(trace->processes.items[i]);
    if (!has_accesses)
        return ss_fail(err, SS_ERR_NO_DATA,
                       "%s does not say which tensors each operator used; record with `stepscope run --level full`",
                       trace->path);
    SS_TRY(ss_step_range_check(trace, steps, err));
    ss_results results;
    ss_status status = ss_results_compute(trace, NULL, SS_FACT_OWNERS, &results, err);
    for (size_t i = 0; status == SS_OK && i < trace->processes.count; i++) {
        ss_process *process = trace->processes.items[i];
        if (!can_judge(process))
            continue;
        ss_event_scan scan = {process, &ss_results_owners(&results)->items[i]};
        search start = {
            .waits = {process, ss_step_range_window(trace, process, steps), usual_step_time(process), idle_operators},
            .out = out};
        ss_subscribe(&scan, (ss_subscriber){SS_WANT_ALL, see, finish}, &start, sizeof start);
        status = ss_event_scan_run(&scan, err);
    }
    ss_results_release(&results);
    return status;
}

void ss_wastes_release(ss_wastes *wastes)
{
    SS_VEC_EACH (ss_device_waste, device, wastes)
        ss_vec_release(&device->fixes);
    ss_vec_release(wastes);
}
