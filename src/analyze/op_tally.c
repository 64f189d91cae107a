#include "analyze/op_tally.h"

#include "analyze/flops.h"
#include "analyze/forward.h"
#include "analyze/op_key.h"
#include "base/nesting.h"
#include "base/pairs.h"
#include "base/wrapping.h"
#include "model/cursor.h"

enum {
    ROW_CATEGORIES = 1 << SS_CATEGORY_OPERATOR | 1 << SS_CATEGORY_BACKWARD_NODE | 1 << SS_CATEGORY_ANNOTATION |
                     1 << SS_CATEGORY_COLLECTIVE | 1 << SS_CATEGORY_RUNTIME
};

/* Rows are numbered from 1, as their keys are. Row 0 is for calls outside the chosen steps. */
typedef uint32_t row_number;

typedef struct ended_call {
    row_number row;
    bool counts;    /* false for the second half of a range that a gap split */
    bool outermost; /* no enclosing call's total in the same row includes this one */
    ss_op_cost total, self;
} ended_call;

typedef struct open_call {
    ss_nested nested;
    ss_name name;
    row_number row;
    bool counts, has_child, holds_child;
    bool flops_counted;                  /* here or in a call around it; set only when FLOPs are wanted */
    uint32_t outer_in_row, inner_in_row; /* the places of the nearest open calls of its thread and row */
    ss_op_cost start, children;
    /* A first child with the same name waits here: if it stays the only one, it is folded into this call. */
    ended_call held;
} open_call;

typedef struct thread_state {
    ss_time paused, launched; /* running totals of our own pauses and of device work */
    ss_time pause_begin;
    unsigned open_pauses;
} thread_state;

typedef struct known_name {
    ss_name shown;
    row_number row; /* when rows go by name alone */
    const ss_flop_rule *flop_rule;
    bool known;
} known_name;

/* The state of reading one process. */
typedef struct tally {
    ss_ops *ops;
    ss_names *row_keys;
    unsigned by;
    bool folds;
    ss_window window;
    ss_time stop; /* nothing later is read */
    ss_op_keys keys;
    ss_forward_join join;
    SS_VEC(known_name) names;
    SS_VEC(thread_state) threads;
    ss_nesting calls, async;
    ss_map innermost_in_row; /* places by thread and row; only when rows do not go by name */
    ss_pairs device_times;   /* by correlation, until its launch takes it */
    size_t device_place;
    int64_t cpu_bytes, device_bytes;
    ss_time latest_cut;
    bool out_of_memory;
} tally;

static inline void add_cost(ss_op_cost *sum, ss_op_cost cost)
{
    sum->time = ss_wrapping_add(sum->time, cost.time);
    sum->device_time = ss_wrapping_add(sum->device_time, cost.device_time);
    sum->cpu_bytes = ss_wrapping_add(sum->cpu_bytes, cost.cpu_bytes);
    sum->device_bytes = ss_wrapping_add(sum->device_bytes, cost.device_bytes);
}

static inline ss_op_cost less(ss_op_cost a, ss_op_cost b)
{
    return (ss_op_cost){ss_wrapping_less(a.time, b.time), ss_wrapping_less(a.device_time, b.device_time),
                        ss_wrapping_less(a.cpu_bytes, b.cpu_bytes), ss_wrapping_less(a.device_bytes, b.device_bytes)};
}

/* A call's cost is the difference between two readings of this meter. */
static inline ss_op_cost read_meter(const tally *t, const thread_state *thread, ss_time now)
{
    ss_time clock = thread->open_pauses ? thread->pause_begin : now;
    return (ss_op_cost){ss_wrapping_less(clock, thread->paused), thread->launched, t->cpu_bytes, t->device_bytes};
}

/* An async range runs beside its thread, so the thread's pauses and launches are not its own. */
static ss_op_cost read_async_meter(const tally *t, ss_time now)
{
    return (ss_op_cost){now, 0, t->cpu_bytes, t->device_bytes};
}

static row_number find_row(tally *t, ss_op_key key, ss_category category)
{
    key.call = t->by & SS_BY_CALL ? (uint32_t)t->ops->rows.count + 1 : 0;
    row_number row = ss_names_intern(t->row_keys, (const char *)&key, sizeof key);
    if (row && (row <= t->ops->rows.count || ss_vec_push(&t->ops->rows, (ss_op_row){key, category})))
        return row;
    t->out_of_memory = true;
    return 0;
}

static inline row_number row_of(tally *t, known_name *name, const ss_range *range)
{
    if (SS_LIKELY(t->by == SS_BY_NAME)) {
        if (SS_UNLIKELY(!name->row))
            name->row = find_row(t, (ss_op_key){.name = name->shown}, range->category);
        return name->row;
    }
    ss_op_key key = {0};
    if (t->by & SS_BY_PLACE)
        key = ss_op_keys_place(&t->keys, ss_forward_join_stack(&t->join, range->thread, range->stack));
    if (t->by & SS_BY_NAME)
        key.name = name->shown;
    if (t->by & SS_BY_SHAPE)
        key.shapes = ss_op_keys_shapes(&t->keys, range->detail);
    return find_row(t, key, range->category);
}

static inline void commit(tally *t, const ended_call *call)
{
    if (!call->row)
        return;
    ss_op_row *row = &t->ops->rows.items[call->row - 1];
    add_cost(&row->self, call->self);
    if (call->outermost) {
        row->count += call->counts;
        add_cost(&row->total, call->total);
    }
}

static open_call *open_async(tally *t, const ss_event *event)
{
    open_call *call = ss_nesting_push(&t->async, 0, event->range.id, sizeof *call);
    if (call)
        call->start = read_async_meter(t, event->time);
    return call;
}

static inline open_call *open_nested(tally *t, thread_state *thread, const ss_event *event)
{
    open_call *call = ss_nesting_push(&t->calls, event->range.thread, event->range.id, sizeof *call);
    if (SS_UNLIKELY(!call))
        return NULL;
    call->start = read_meter(t, thread, event->time);
    call->children = (ss_op_cost){0};
    call->has_child = call->holds_child = false;
    return call;
}

static bool enter_row(tally *t, open_call *call)
{
    uint64_t *innermost = ss_map_put(&t->innermost_in_row, ss_map_key(call->nested.stack, call->row));
    if (!innermost)
        return false;
    call->outer_in_row = (uint32_t)*innermost;
    call->inner_in_row = 0;
    *innermost = ss_nesting_place(&t->calls, call);
    open_call *outer = ss_nesting_at(&t->calls, call->outer_in_row);
    if (outer)
        outer->inner_in_row = (uint32_t)*innermost;
    return true;
}

/* Returns whether it was the outermost call of its row. */
static bool leave_row(tally *t, const open_call *call)
{
    uint64_t key = ss_map_key(call->nested.stack, call->row);
    open_call *outer = ss_nesting_at(&t->calls, call->outer_in_row);
    open_call *inner = ss_nesting_at(&t->calls, call->inner_in_row);
    if (outer)
        outer->inner_in_row = call->inner_in_row;
    if (inner)
        inner->outer_in_row = call->outer_in_row;
    else if (outer)
        *ss_map_get(&t->innermost_in_row, key) = call->outer_in_row;
    else
        ss_map_remove(&t->innermost_in_row, key, NULL);
    return !outer;
}

/* The outermost operator with a rule gets the FLOPs, so that the column adds up. */
static void count_flops(tally *t, open_call *call, const ss_flop_rule *rule, const ss_detail *detail)
{
    const open_call *parent = ss_nesting_outer(&t->calls, call);
    call->flops_counted = parent && parent->flops_counted;
    double flops = rule && !call->flops_counted ? ss_flop_rule_apply(rule, detail) : 0;
    call->flops_counted |= flops > 0;
    if (call->row)
        t->ops->rows.items[call->row - 1].flops += flops;
}

/* The event is a range's beginning, or an allocator's outside any range. */
static void describe_call(tally *t, row_number row, const ss_event *event, row_number parent)
{
    const ss_process *process = t->keys.process;
    bool is_range = event->kind == SS_EVENT_BEGIN;
    if (!row || !(t->by & SS_BY_CALL))
        return;
    t->ops->rows.items[row - 1].call = (ss_op_call){
        .begin = ss_wrapping_less(event->time, process->begin),
        .thread = event->thread < process->threads.count ? process->threads.items[event->thread].id : SS_UNKNOWN,
        .sequence = is_range ? event->range.sequence : SS_UNKNOWN,
        .parent = parent,
        .is_async = is_range && event->range.flags & SS_RANGE_ASYNC};
}

static void take_device_time(tally *t, thread_state *thread, uint64_t correlation)
{
    ss_pair *launched = ss_pairs_find(&t->device_times, correlation, &t->device_place);
    if (!launched)
        return;
    thread->launched = ss_wrapping_add(thread->launched, (ss_time)launched->value);
    launched->value = 0;
}

static inline bool begin_call(tally *t, thread_state *thread, const ss_event *event)
{
    const ss_range *range = &event->range;
    if (SS_UNLIKELY(!ss_vec_extend(&t->names, (size_t)range->name + 1)))
        return false;
    known_name *name = &t->names.items[range->name];
    if (SS_UNLIKELY(!name->known))
        *name = (known_name){.shown = ss_op_keys_name(&t->keys, range->name),
                             .flop_rule = ss_flop_rule_find(ss_text(t->keys.process, range->name)),
                             .known = true};
    if (!name->shown)
        return true;
    open_call *call = range->flags & SS_RANGE_ASYNC ? open_async(t, event) : open_nested(t, thread, event);
    if (SS_UNLIKELY(!call))
        return false;
    if (range->correlation)
        take_device_time(t, thread, range->correlation);
    call->name = name->shown;
    call->row = ss_window_holds(t->window, event->time) ? row_of(t, name, range) : 0;
    call->counts = !(range->flags & SS_RANGE_RESUMED) || range->begin > t->latest_cut;
    bool nests = !(range->flags & SS_RANGE_ASYNC);
    if (SS_UNLIKELY(t->ops->has_flops) && nests)
        count_flops(t, call, name->flop_rule, range->detail);
    if (SS_UNLIKELY(t->by & SS_BY_CALL)) {
        const open_call *parent = nests ? ss_nesting_outer(&t->calls, call) : NULL;
        describe_call(t, call->row, event, parent ? parent->row : 0);
    }
    return (t->by & SS_BY_NAME) || !nests || enter_row(t, call);
}

static bool end_async(tally *t, const ss_event *event)
{
    open_call *call = ss_nesting_find(&t->async, 0, event->range.id);
    if (!call)
        return false;
    commit(t, &(ended_call){call->row, call->counts, true, less(read_async_meter(t, event->time), call->start)});
    ss_nesting_remove(&t->async, call);
    return true;
}

static inline void release_held(tally *t, open_call *call)
{
    if (call->holds_child)
        commit(t, &call->held);
    call->holds_child = false;
}

static inline void give_to_parent(tally *t, open_call *parent, ss_name name, const ended_call *child)
{
    add_cost(&parent->children, child->total);
    release_held(t, parent);
    parent->holds_child = parent->name == name && !parent->has_child && t->folds;
    parent->has_child = true;
    if (parent->holds_child)
        parent->held = *child;
    else
        commit(t, child);
}

/* It ended on another thread, so it never was part of the nesting: its children are its parent's. */
static void end_stray(tally *t, open_call *call, open_call *parent, ended_call *ended)
{
    release_held(t, call);
    ended->total.device_time = 0;
    commit(t, ended);
    if (parent && call->has_child) {
        add_cost(&parent->children, call->children);
        release_held(t, parent);
        parent->has_child = true;
    }
}

static inline void end_nested(tally *t, thread_state *thread, open_call *call, const ss_event *event)
{
    open_call *parent = ss_nesting_outer(&t->calls, call);
    ended_call ended = {call->row, call->counts, (t->by & SS_BY_NAME) || leave_row(t, call),
                        less(read_meter(t, thread, event->time), call->start)};
    if (SS_UNLIKELY(event->range.flags & SS_RANGE_ASYNC)) {
        end_stray(t, call, parent, &ended);
        return;
    }
    if (event->range.category == SS_CATEGORY_RUNTIME && parent)
        ended.total.device_time = 0; /* a kernel is the operator's, not the launch call's */
    ended.self = less(ended.total, call->children);
    if (call->holds_child)
        add_cost(&ended.self, call->held.self);
    if (parent)
        give_to_parent(t, parent, call->name, &ended);
    else
        commit(t, &ended);
}

static inline void end_call(tally *t, thread_state *thread, const ss_event *event)
{
    const ss_range *range = &event->range;
    if (SS_UNLIKELY(range->flags & SS_RANGE_CUT))
        t->latest_cut = event->time;
    if (SS_UNLIKELY(range->flags & SS_RANGE_ASYNC) && end_async(t, event))
        return;
    open_call *call = ss_nesting_find(&t->calls, range->thread, range->id);
    if (SS_UNLIKELY(!call))
        return;
    end_nested(t, thread, call, event);
    ss_nesting_remove(&t->calls, call); /* calls that outlast it were not its children */
}

static void see_pause(thread_state *thread, const ss_event *event)
{
    if (event->kind == SS_EVENT_BEGIN && !thread->open_pauses++)
        thread->pause_begin = event->time;
    else if (event->kind == SS_EVENT_END && !--thread->open_pauses)
        thread->paused += event->time - thread->pause_begin;
}

static inline bool see_range(tally *t, const ss_event *event)
{
    if (SS_UNLIKELY(!ss_vec_extend(&t->threads, (size_t)event->range.thread + 1)))
        return false;
    thread_state *thread = &t->threads.items[event->range.thread];
    unsigned category = event->range.category;
    if (t->by & SS_BY_PLACE)
        ss_forward_join_see(&t->join, event);
    if (category == SS_CATEGORY_OWN_PAUSE)
        see_pause(thread, event);
    if (category >= SS_CATEGORY_COUNT || !(ROW_CATEGORIES >> category & 1))
        return true;
    if (event->kind == SS_EVENT_BEGIN)
        return begin_call(t, thread, event);
    end_call(t, thread, event);
    return true;
}

/* Only what an allocator did, and at the time that it did it. */
static bool is_allocator_work(const ss_event *event)
{
    const ss_block *block = &event->block;
    if (event->kind == SS_EVENT_ALLOC)
        return block->origin == SS_ORIGIN_ALLOCATOR && !(block->flags & SS_BLOCK_RESUMED);
    return event->kind == SS_EVENT_FREE && !(block->flags & SS_BLOCK_CUT) &&
           (block->origin == SS_ORIGIN_ALLOCATOR || block->origin == SS_ORIGIN_EARLIER);
}

static void see_block(tally *t, const ss_event *event)
{
    int64_t bytes = event->kind == SS_EVENT_ALLOC ? event->block.bytes : -event->block.bytes;
    ss_op_cost cost = {.cpu_bytes = event->block.device ? 0 : bytes, .device_bytes = event->block.device ? bytes : 0};
    t->cpu_bytes = ss_wrapping_add(t->cpu_bytes, cost.cpu_bytes);
    t->device_bytes = ss_wrapping_add(t->device_bytes, cost.device_bytes);
    if (t->calls.count || t->async.count || !ss_window_holds(t->window, event->time))
        return;
    ss_op_key key = {0};
    if (t->by & SS_BY_PLACE && event->kind == SS_EVENT_ALLOC)
        key = ss_op_keys_place(&t->keys, event->block.stack);
    if (t->by & SS_BY_NAME)
        key.name = ss_names_intern_string(&t->ops->names, "[memory]");
    row_number row = find_row(t, key, SS_CATEGORY_OTHER);
    describe_call(t, row, event, 0);
    commit(t, &(ended_call){row, t->by & SS_BY_NAME, true, cost, cost});
}

/* A graph's launch has many kernels. */
static void add_up_equal_keys(ss_pairs *sorted)
{
    size_t kept = 0;
    SS_VEC_EACH (const ss_pair, pair, sorted) {
        if (kept && sorted->items[kept - 1].key == pair->key)
            sorted->items[kept - 1].value += pair->value;
        else
            sorted->items[kept++] = *pair;
    }
    sorted->count = kept;
}

/* A kernel usually runs after its operator has ended, so its time is gathered in a pass of its own. */
static ss_status sum_device_times(tally *t, ss_process *process, ss_error *err)
{
    ss_cursor *cursor;
    SS_TRY(ss_cursor_open(process, SS_WANT_RANGES | SS_SKIP_HOST, &cursor, err));
    for (const ss_event *event; !t->out_of_memory && (event = ss_cursor_next(cursor));) {
        if (event->kind != SS_EVENT_END || !ss_is_device_work(event->range.category) || !event->range.correlation)
            continue;
        ss_pair time = {event->range.correlation, (uint64_t)event->time - (uint64_t)event->range.begin};
        t->out_of_memory = !ss_vec_push(&t->device_times, time);
    }
    t->out_of_memory |= !ss_pairs_sort(&t->device_times);
    add_up_equal_keys(&t->device_times);
    return ss_cursor_close(cursor, err);
}

static ss_status read_calls(tally *t, ss_process *process, ss_error *err)
{
    if (process->has & SS_HAS_KERNELS)
        SS_TRY(sum_device_times(t, process, err));
    unsigned wanted = SS_WANT_RANGES | SS_SKIP_PYTHON | (t->ops->has_memory ? SS_WANT_MEMORY : 0) |
                      (t->by & SS_BY_SHAPE || t->ops->has_flops ? SS_WANT_DETAILS : 0);
    ss_cursor *cursor;
    SS_TRY(ss_cursor_open(process, wanted, &cursor, err));
    for (const ss_event *event; !t->out_of_memory && (event = ss_cursor_next(cursor)) && event->time <= t->stop;) {
        if (SS_LIKELY(event->kind <= SS_EVENT_END)) {
            if (!see_range(t, event))
                t->out_of_memory = true;
        } else if (is_allocator_work(event)) {
            see_block(t, event);
        }
    }
    return ss_cursor_close(cursor, err);
}

static void add_stated_totals(tally *t, const ss_process *process)
{
    for (ss_name name = 0; name < process->operator_totals.count; name++) {
        const ss_operator_total *stated = &process->operator_totals.items[name];
        ss_name shown = stated->count ? ss_op_keys_name(&t->keys, name) : 0;
        row_number row = shown ? find_row(t, (ss_op_key){.name = shown}, SS_CATEGORY_OPERATOR) : 0;
        if (!row)
            continue;
        ss_op_row *sums = &t->ops->rows.items[row - 1];
        sums->count += stated->count;
        add_cost(&sums->total, (ss_op_cost){stated->total, stated->device_total});
        add_cost(&sums->self, (ss_op_cost){stated->self, stated->device_self});
        t->ops->has_device_time |= stated->device_total > 0;
    }
}

bool ss_ops_want_only_totals(const ss_ops_options *options)
{
    return options->by <= SS_BY_NAME && !options->steps.chosen && !options->memory && !options->flops;
}

static ss_status release_tally(tally *t, ss_error *err)
{
    t->out_of_memory |= t->calls.out_of_memory || t->async.out_of_memory;
    ss_vec_release(&t->threads);
    ss_vec_release(&t->names);
    ss_nesting_release(&t->calls);
    ss_nesting_release(&t->async);
    ss_map_release(&t->innermost_in_row);
    ss_vec_release(&t->device_times);
    t->out_of_memory |= ss_forward_join_release(&t->join, NULL) != SS_OK;
    t->out_of_memory |= ss_op_keys_release(&t->keys, NULL) != SS_OK;
    return t->out_of_memory ? ss_fail_nomem(err) : SS_OK;
}

ss_status ss_tally_ops(ss_trace *trace, const ss_ops_options *options, ss_ops *ops, ss_error *err)
{
    unsigned by = options->by ? options->by : SS_BY_NAME;
    ss_names row_keys = {0};
    ss_status status = SS_OK;
    for (size_t i = 0; status == SS_OK && i < trace->processes.count; i++) {
        ss_process *process = trace->processes.items[i];
        if (process->role == SS_ROLE_AGENT || (process->role == SS_ROLE_WORKER && options->without_workers))
            continue;
        tally t = {.ops = ops,
                   .row_keys = &row_keys,
                   .by = by,
                   .folds = !options->without_folding,
                   .window = ss_step_range_window(trace, process, options->steps),
                   .keys = {process, &ops->names, by, options->stack_depth},
                   .join = {process},
                   .latest_cut = INT64_MIN};
        t.stop = options->stops_early ? t.window.end : INT64_MAX;
        if (ss_ops_want_only_totals(options))
            add_stated_totals(&t, process);
        status = read_calls(&t, process, err);
        ss_status released = release_tally(&t, err);
        status = released == SS_OK ? status : released;
    }
    ss_names_release(&row_keys);
    SS_VEC_EACH (const ss_op_row, row, &ops->rows)
        add_cost(&ops->self, row->self);
    return status;
}
