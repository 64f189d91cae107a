#include "export/pass.h"
#include "base/nesting.h"
#include "base/search.h"

typedef enum pass_stage {
    STAGE_BEFORE,
    STAGE_RESUMING,
    STAGE_INSIDE,
    STAGE_ENDING,
    STAGE_CUTTING,
    STAGE_AFTER
} pass_stage;

typedef struct open_span {
    ss_nested nested;
    ss_open_range span;
} open_span;

typedef struct earlier_range {
    ss_nested nested;
    ss_range range;
} earlier_range;

/* A thread's phases nest apart from its other ranges, and async ranges do not nest at all. */
enum { ASYNC_STACK, FIRST_THREAD_STACK };

struct ss_pass {
    ss_process *process;
    ss_cursor *cursor;
    ss_window window;
    pass_stage stage;
    bool out_of_memory;

    const ss_event *held;   /* read from the cursor and not yet passed on */
    SS_VEC(ss_event) queue; /* made-up events: first for the window's start, later for its end */
    size_t queue_sent;
    ss_map launched; /* the correlations of calls inside the window */

    ss_nesting open;
    ss_open_range ended;
    ss_open_range *latest;
    uint64_t span_count;
    ss_map live_bytes;
};

ss_status ss_pass_open(const ss_export_part *part, unsigned wanted, ss_pass **out, ss_error *err)
{
    *out = NULL;
    ss_pass *pass = calloc(1, sizeof *pass);
    if (!pass)
        return ss_fail_nomem(err);
    *pass = (ss_pass){.process = part->process, .window = part->window};
    pass->stage = part->window.begin == INT64_MIN ? STAGE_INSIDE : STAGE_BEFORE;
    ss_status status = ss_cursor_open(part->process, wanted, &pass->cursor, err);
    if (status != SS_OK) {
        free(pass);
        return status;
    }
    ss_cursor_use_owners(pass->cursor, part->owners);
    *out = pass;
    return SS_OK;
}

ss_status ss_pass_close(ss_pass *pass, ss_error *err)
{
    ss_status status = ss_cursor_close(pass->cursor, err);
    if (status == SS_OK && (pass->out_of_memory || pass->open.out_of_memory))
        status = ss_fail_nomem(err);
    for (size_t stack = 0; stack < pass->open.stacks.count; stack++)
        for (open_span *open = ss_nesting_innermost(&pass->open, stack); open;
             open = ss_nesting_outer(&pass->open, open))
            free(open->span.opening);
    free(pass->ended.opening);
    ss_nesting_release(&pass->open);
    ss_vec_release(&pass->queue);
    ss_map_release(&pass->launched);
    ss_map_release(&pass->live_bytes);
    free(pass);
    return status;
}

/* One allocation holds the detail, its arguments and their values. */
static ss_detail *copy_detail(const ss_detail *detail)
{
    size_t value_count = 0;
    for (uint32_t i = 0; i < detail->argument_count; i++)
        value_count += detail->arguments[i].count;
    ss_detail *copy =
        malloc(sizeof *copy + detail->argument_count * sizeof(ss_argument) + value_count * sizeof(int64_t));
    if (!copy)
        return NULL;
    ss_argument *arguments = (ss_argument *)(copy + 1);
    int64_t *values = (int64_t *)(arguments + detail->argument_count);
    *copy = *detail;
    copy->arguments = arguments;
    for (uint32_t i = 0; i < detail->argument_count; i++) {
        arguments[i] = detail->arguments[i];
        arguments[i].values = values;
        for (uint32_t v = 0; v < arguments[i].count; v++)
            *values++ = detail->arguments[i].values[v];
    }
    return copy;
}

static uint32_t stack_of(const ss_range *range)
{
    if (range->flags & SS_RANGE_ASYNC)
        return ASYNC_STACK;
    return FIRST_THREAD_STACK + 2 * range->thread + (range->category == SS_CATEGORY_PHASE);
}

static bool begin_span(ss_pass *pass, const ss_range *range)
{
    ss_open_range span = {.range = *range, .number = ++pass->span_count};
    const open_span *parent = ss_range_nests(range) ? ss_nesting_innermost(&pass->open, stack_of(range)) : NULL;
    if (parent) {
        span.parent = parent->span.number;
        span.parent_stack = parent->span.range.stack;
        span.parent_note = parent->span.note;
    }
    span.range.detail = NULL;
    span.opening = range->detail ? copy_detail(range->detail) : NULL;
    open_span *open =
        span.opening || !range->detail ? ss_nesting_push(&pass->open, stack_of(range), range->id, sizeof *open) : NULL;
    if (!open) {
        free(span.opening);
        pass->out_of_memory = true;
        return false;
    }
    open->span = span;
    pass->latest = &open->span;
    return true;
}

/* Of two ranges that overlap without nesting, one is marked as crossed. A Python call is marked rather than a label. */
static void settle_crossings(const ss_nesting *nesting, open_span *ending)
{
    ss_open_range *earlier = &ending->span;
    for (open_span *open = ending; !earlier->crossed && (open = ss_nesting_inner(nesting, open));) {
        ss_open_range *later = &open->span;
        bool call_gives_way =
            later->range.category == SS_CATEGORY_PYTHON && earlier->range.category != SS_CATEGORY_PYTHON;
        (call_gives_way || later->crossed ? later : earlier)->crossed = true;
    }
}

/* False for a range that began outside the window. */
static bool end_span(ss_pass *pass, const ss_event *event)
{
    open_span *open = ss_nesting_find(&pass->open, stack_of(&event->range), event->range.id);
    if (!open)
        return false;
    if (open->nested.stack != ASYNC_STACK)
        settle_crossings(&pass->open, open);
    free(pass->ended.opening);
    pass->ended = open->span;
    ss_open_range *span = pass->latest = &pass->ended;
    span->range.flags |= event->range.flags;
    open_span *parent = ss_nesting_outer(&pass->open, open);
    if (parent && parent->span.number == span->parent)
        parent->span.nested = ss_wrapping_add(parent->span.nested, ss_open_range_duration(span, event));
    ss_nesting_remove(&pass->open, open);
    return true;
}

static bool count_bytes(ss_pass *pass, const ss_block *block, int64_t change)
{
    uint64_t *total = ss_map_put(&pass->live_bytes, block->device);
    if (total && block->origin != SS_ORIGIN_SEGMENT)
        *total += (uint64_t)change;
    pass->out_of_memory |= !total;
    return total;
}

/* False when the event is to be dropped. */
static bool track(ss_pass *pass, const ss_event *event)
{
    switch (event->kind) {
    case SS_EVENT_BEGIN:
        if (event->range.category == SS_CATEGORY_RUNTIME && pass->window.end != INT64_MAX)
            pass->out_of_memory |= event->range.correlation && !ss_map_put(&pass->launched, event->range.correlation);
        return begin_span(pass, &event->range);
    case SS_EVENT_END:
        return end_span(pass, event);
    case SS_EVENT_ALLOC:
        return count_bytes(pass, &event->block, event->block.bytes);
    case SS_EVENT_FREE:
        return count_bytes(pass, &event->block, -event->block.bytes);
    default:
        return true;
    }
}

static void resume_block(ss_pass *pass, const ss_block *block)
{
    ss_event event = {pass->window.begin, block->thread, SS_EVENT_ALLOC, .block = *block};
    event.block.flags = (block->flags & ~SS_BLOCK_CUT) | SS_BLOCK_RESUMED;
    event.block.reserved = SS_UNKNOWN;
    pass->out_of_memory |= !ss_vec_push(&pass->queue, event);
}

static void resume_range(ss_pass *pass, const ss_range *range)
{
    ss_event event = {pass->window.begin, range->thread, SS_EVENT_BEGIN, .range = *range};
    event.range.begin = pass->window.begin;
    event.range.flags |= SS_RANGE_RESUMED;
    event.range.detail = NULL;
    pass->out_of_memory |= !ss_vec_push(&pass->queue, event);
}

/* Returns the window's first event. */
static const ss_event *resume_ranges(ss_pass *pass)
{
    ss_nesting earlier = {0};
    const ss_event *event;
    while ((event = ss_cursor_next(pass->cursor)) &&
           (event->time < pass->window.begin || (event->time == pass->window.begin && event->kind == SS_EVENT_END))) {
        earlier_range *open;
        if (event->kind == SS_EVENT_BEGIN && (open = ss_nesting_push(&earlier, 0, event->range.id, sizeof *open)))
            open->range = event->range;
        else if (event->kind == SS_EVENT_END && (open = ss_nesting_find(&earlier, 0, event->range.id)))
            ss_nesting_remove(&earlier, open);
    }
    const earlier_range *open = ss_nesting_innermost(&earlier, 0);
    while (open && open->nested.outer)
        open = ss_nesting_outer(&earlier, open);
    for (; open; open = ss_nesting_inner(&earlier, open))
        resume_range(pass, &open->range);
    pass->out_of_memory |= earlier.out_of_memory;
    ss_nesting_release(&earlier);
    return event;
}

static int compare_allocations(const void *a, const void *b)
{
    return SS_COMPARE(((const ss_event *)a)->block.id, ((const ss_event *)b)->block.id);
}

static void skip_to_window(ss_pass *pass)
{
    const ss_event *event = pass->held = resume_ranges(pass);
    /* The cursor's live blocks already reflect the held event, so its allocation or free is undone here. */
    size_t ranges = pass->queue.count;
    size_t count;
    const ss_block *blocks = ss_cursor_live_blocks(pass->cursor, &count);
    for (size_t i = 0; i < count; i++)
        if (!event || event->kind != SS_EVENT_ALLOC || blocks[i].id != event->block.id)
            resume_block(pass, &blocks[i]);
    if (event && event->kind == SS_EVENT_FREE)
        resume_block(pass, &event->block);
    if (pass->queue.count > ranges)
        qsort(pass->queue.items + ranges, pass->queue.count - ranges, sizeof(ss_event), compare_allocations);
}

static const ss_event *read_event(ss_pass *pass)
{
    const ss_event *event = pass->held;
    pass->held = NULL;
    return event ? event : ss_cursor_next(pass->cursor);
}

static const ss_event *next_inside(ss_pass *pass)
{
    const ss_event *event = read_event(pass);
    if (!event || event->time < pass->window.end || (event->time == pass->window.end && event->kind == SS_EVENT_END))
        return event;
    pass->held = event;
    return NULL;
}

static bool is_on_device(const ss_range *range)
{
    return ss_is_device_work(range->category) || range->category == SS_CATEGORY_DEVICE_SYNC;
}

/* The latest to begin comes first, and async ranges last. Until they are sorted, `time` holds that order. */
static int compare_cuts(const void *a, const void *b)
{
    return SS_COMPARE(((const ss_event *)b)->time, ((const ss_event *)a)->time);
}

static void cut_host_ranges(ss_pass *pass)
{
    pass->queue.count = pass->queue_sent = 0;
    for (size_t stack = 0; stack < pass->open.stacks.count; stack++) {
        for (open_span *open = ss_nesting_innermost(&pass->open, stack); open;
             open = ss_nesting_outer(&pass->open, open)) {
            const ss_range *range = &open->span.range;
            ss_time order = (ss_time)open->span.number + (stack == ASYNC_STACK ? INT64_MIN : 0);
            pass->out_of_memory |=
                !is_on_device(range) &&
                !ss_vec_push(&pass->queue, (ss_event){order, range->thread, SS_EVENT_END, .range = *range});
        }
    }
    ss_vec_sort(&pass->queue, compare_cuts);
    SS_VEC_EACH (ss_event, end, &pass->queue) {
        end->time = pass->window.end;
        end->range.flags |= SS_RANGE_CUT;
    }
}

static const ss_event *next_device_work(ss_pass *pass)
{
    const ss_event *event;
    while ((pass->launched.count || pass->open.count) && (event = read_event(pass)))
        if (event->kind == SS_EVENT_END || (event->kind == SS_EVENT_BEGIN && is_on_device(&event->range) &&
                                            ss_map_get(&pass->launched, event->range.correlation)))
            return event;
    return NULL;
}

/* NULL when the stage is over. */
static const ss_event *next_in_stage(ss_pass *pass)
{
    switch (pass->stage) {
    case STAGE_BEFORE:
        skip_to_window(pass);
        return NULL;
    case STAGE_RESUMING:
    case STAGE_CUTTING:
        return pass->queue_sent < pass->queue.count ? &pass->queue.items[pass->queue_sent++] : NULL;
    case STAGE_INSIDE:
        return next_inside(pass);
    case STAGE_ENDING:
        cut_host_ranges(pass);
        return NULL;
    default:
        return next_device_work(pass);
    }
}

const ss_event *ss_pass_next(ss_pass *pass)
{
    while (!pass->out_of_memory) {
        const ss_event *event = next_in_stage(pass);
        if (event && track(pass, event))
            return event;
        if (!event && pass->stage == STAGE_AFTER)
            break;
        if (!event)
            pass->stage++;
    }
    return NULL;
}

ss_open_range *ss_pass_span(ss_pass *pass)
{
    return pass->latest;
}

int64_t ss_pass_live_bytes(const ss_pass *pass, ss_device device)
{
    return (int64_t)ss_map_value(&pass->live_bytes, device);
}
