#include "model/cursor.h"

#include "base/nesting.h"

typedef struct open_range {
    ss_nested nested;
    ss_range range;
} open_range;

typedef struct device_total {
    ss_device device;
    int64_t bytes;
} device_total;

struct ss_cursor {
    ss_process *process;
    unsigned wanted;
    void *reading;
    ss_event *next, *end;
    bool exhausted;
    ss_status status;
    ss_error error;

    ss_event made; /* an event that the source did not send */
    ss_time latest;
    ss_nesting nesting;
    size_t cut_threads;      /* while ranges are being cut: how many threads have none left */
    SS_VEC(ss_range) listed; /* for ss_cursor_open_ranges() */
    SS_VEC(ss_range) async;
    ss_map async_index;
    SS_VEC(ss_block) blocks;
    ss_map block_index;
    SS_VEC(device_total) totals;
    ss_owner_reader owners;
};

ss_status ss_cursor_open(ss_process *process, unsigned wanted, ss_cursor **out, ss_error *err)
{
    *out = NULL;
    ss_cursor *cursor = calloc(1, sizeof *cursor);
    if (!cursor)
        return ss_fail_nomem(err);
    cursor->process = process;
    cursor->wanted = wanted;
    cursor->latest = INT64_MIN;
    cursor->exhausted = !process->source;
    ss_status status = process->source ? process->source->open(process, wanted, &cursor->reading, err) : SS_OK;
    if (status == SS_OK)
        *out = cursor;
    else
        free(cursor);
    return status;
}

ss_status ss_cursor_close(ss_cursor *cursor, ss_error *err)
{
    if (!cursor)
        return SS_OK;
    cursor->process->out_of_memory |= cursor->nesting.out_of_memory;
    ss_status status = cursor->status == SS_OK ? ss_process_check(cursor->process, err)
                                               : ss_fail(err, cursor->status, "%s", cursor->error.message);
    if (cursor->process->source)
        cursor->process->source->close(cursor->reading);
    ss_nesting_release(&cursor->nesting);
    ss_vec_release(&cursor->listed);
    ss_vec_release(&cursor->async);
    ss_map_release(&cursor->async_index);
    ss_vec_release(&cursor->blocks);
    ss_map_release(&cursor->block_index);
    ss_vec_release(&cursor->totals);
    free(cursor);
    return status;
}

static bool run_out(ss_cursor *cursor)
{
    cursor->status = ss_fail_nomem(&cursor->error);
    cursor->next = cursor->end;
    return false;
}

static bool begin_async(ss_cursor *cursor, const ss_range *range)
{
    if (ss_map_get(&cursor->async_index, range->id))
        return false;
    uint64_t *index = ss_map_put(&cursor->async_index, range->id);
    if (!index || !ss_vec_push(&cursor->async, *range))
        return run_out(cursor);
    *index = cursor->async.count - 1;
    ss_vec_last(&cursor->async)->detail = NULL;
    return true;
}

static inline bool begin_range(ss_cursor *cursor, ss_event *event)
{
    const open_range *outer = ss_nesting_innermost(&cursor->nesting, event->thread);
    ss_range *range = &event->range;
    range->thread = event->thread;
    if (!(range->flags & SS_RANGE_RESUMED))
        range->begin = event->time;
    if (!range->stack && outer && outer->range.category != SS_CATEGORY_PHASE)
        range->stack = outer->range.stack;
    if (SS_UNLIKELY(range->flags & SS_RANGE_ASYNC))
        return begin_async(cursor, range);
    open_range *open = ss_nesting_push(&cursor->nesting, event->thread, range->id, sizeof *open);
    if (SS_UNLIKELY(!open))
        return run_out(cursor);
    open->range = *range;
    open->range.detail = NULL;
    return true;
}

static inline void complete_end(ss_event *event, const ss_range *open)
{
    const ss_detail *detail = event->range.detail;
    uint8_t flags = event->range.flags;
    event->range = *open;
    event->range.detail = detail;
    event->range.flags = (uint8_t)((open->flags & ~SS_RANGE_RESUMED) | flags);
}

static inline bool end_nested(ss_cursor *cursor, open_range *open, ss_event *event)
{
    complete_end(event, &open->range);
    ss_nesting_remove(&cursor->nesting, open);
    return true;
}

static bool end_out_of_order(ss_cursor *cursor, ss_event *event)
{
    uint64_t index;
    if (ss_map_remove(&cursor->async_index, event->range.id, &index)) {
        complete_end(event, &cursor->async.items[index]);
        cursor->async.items[index] = cursor->async.items[--cursor->async.count];
        if (index < cursor->async.count)
            *ss_map_get(&cursor->async_index, cursor->async.items[index].id) = index;
        return true;
    }
    open_range *open = ss_nesting_find(&cursor->nesting, event->thread, event->range.id);
    if (open && open->range.thread != event->thread)
        event->range.flags |= SS_RANGE_ASYNC; /* only now is it known to have crossed threads */
    return open && end_nested(cursor, open, event);
}

static inline bool end_range(ss_cursor *cursor, ss_event *event)
{
    open_range *open = ss_nesting_innermost(&cursor->nesting, event->thread);
    return SS_LIKELY(open && open->nested.id == event->range.id) ? end_nested(cursor, open, event)
                                                                 : end_out_of_order(cursor, event);
}

static device_total *find_total(const ss_cursor *cursor, ss_device device)
{
    SS_VEC_EACH (device_total, total, &cursor->totals)
        if (total->device == device)
            return total;
    return NULL;
}

static bool count_bytes(ss_cursor *cursor, const ss_block *block, int64_t sign)
{
    if (block->origin == SS_ORIGIN_SEGMENT)
        return true;
    device_total *total = find_total(cursor, block->device);
    if (!total && !(total = ss_vec_add(&cursor->totals)))
        return run_out(cursor);
    total->device = block->device;
    total->bytes = (int64_t)((uint64_t)total->bytes + (uint64_t)(sign * block->bytes));
    return true;
}

static bool take_owner(ss_cursor *cursor, ss_block *block)
{
    ss_status status = ss_owner_log_read(&cursor->process->owners, &cursor->owners, &block->owner, &cursor->error);
    if (status != SS_OK) {
        cursor->status = status;
        cursor->next = cursor->end;
    }
    return status == SS_OK;
}

static bool add_block(ss_cursor *cursor, ss_event *event)
{
    ss_block *block = &event->block;
    if (!(block->flags & SS_BLOCK_RESUMED)) {
        block->birth = event->time;
        block->thread = event->thread;
    }
    if (block->bytes < 0)
        return false;
    size_t known = cursor->block_index.count;
    uint64_t *index = ss_map_put(&cursor->block_index, block->id);
    if (index && cursor->block_index.count == known)
        return false;
    if (cursor->process->has_owners && !take_owner(cursor, block))
        return false;
    if (!index || !ss_vec_push(&cursor->blocks, *block))
        return run_out(cursor);
    *index = cursor->blocks.count - 1;
    return count_bytes(cursor, block, 1);
}

static bool remove_block(ss_cursor *cursor, ss_event *event)
{
    uint64_t index;
    if (!ss_map_remove(&cursor->block_index, event->block.id, &index))
        return false;
    ss_block freed = cursor->blocks.items[index];
    freed.reserved = event->block.reserved;
    freed.flags = event->block.flags;
    event->block = freed;
    cursor->blocks.items[index] = cursor->blocks.items[--cursor->blocks.count];
    if (index < cursor->blocks.count)
        *ss_map_get(&cursor->block_index, cursor->blocks.items[index].id) = index;
    return count_bytes(cursor, &freed, -1);
}

static bool tag_block(ss_cursor *cursor, ss_event *event)
{
    const uint64_t *index = ss_map_get(&cursor->block_index, event->block.id);
    if (!index)
        return false;
    ss_block *block = &cursor->blocks.items[*index];
    if (event->block.owner != SS_OWNER_OTHER && !cursor->process->has_owners)
        block->owner = event->block.owner;
    if (event->block.label)
        block->label = event->block.label;
    event->block = *block;
    return true;
}

static const ss_range *next_to_cut(ss_cursor *cursor)
{
    if (cursor->async.count)
        return ss_vec_last(&cursor->async);
    for (; cursor->nesting.count; cursor->cut_threads++) {
        const open_range *open = ss_nesting_innermost(&cursor->nesting, cursor->cut_threads);
        if (open)
            return &open->range;
    }
    cursor->cut_threads = 0;
    return NULL;
}

/* Ends one thing that a gap or the end of the record leaves open. NULL when none is left. */
static const ss_event *cut_one(ss_cursor *cursor, bool blocks_too)
{
    const ss_range *open = next_to_cut(cursor);
    if (open) {
        cursor->made =
            (ss_event){cursor->latest, open->thread, SS_EVENT_END, .range = {.id = open->id, .flags = SS_RANGE_CUT}};
        end_range(cursor, &cursor->made);
        return &cursor->made;
    }
    if (!blocks_too || !cursor->blocks.count)
        return NULL;
    const ss_block *block = ss_vec_last(&cursor->blocks);
    cursor->made = (ss_event){cursor->latest, block->thread, SS_EVENT_FREE,
                              .block = {.id = block->id, .reserved = SS_UNKNOWN, .flags = SS_BLOCK_CUT}};
    remove_block(cursor, &cursor->made);
    return &cursor->made;
}

static bool refill(ss_cursor *cursor)
{
    size_t count = 0;
    if (!cursor->exhausted && cursor->status == SS_OK)
        cursor->status = cursor->process->source->read(cursor->reading, &cursor->next, &count, &cursor->error);
    cursor->exhausted = !count || cursor->status != SS_OK;
    if (cursor->exhausted)
        cursor->next = cursor->end = NULL;
    else
        cursor->end = cursor->next + count;
    return !cursor->exhausted;
}

/* False when the event is to be dropped. */
static inline bool apply(ss_cursor *cursor, ss_event *event)
{
    switch (event->kind) {
    case SS_EVENT_BEGIN:
        return (cursor->wanted & SS_WANT_RANGES) && begin_range(cursor, event);
    case SS_EVENT_END:
        return (cursor->wanted & SS_WANT_RANGES) && end_range(cursor, event);
    case SS_EVENT_ALLOC:
        return (cursor->wanted & SS_WANT_MEMORY) && add_block(cursor, event);
    case SS_EVENT_FREE:
        return remove_block(cursor, event);
    case SS_EVENT_TAG:
        return tag_block(cursor, event);
    case SS_EVENT_OOM:
        return cursor->wanted & SS_WANT_MEMORY;
    case SS_EVENT_GAP:
        return true;
    default:
        event->range.begin = event->time;
        event->range.thread = event->thread;
        return cursor->wanted & SS_WANT_RANGES;
    }
}

const ss_event *ss_cursor_next(ss_cursor *cursor)
{
    for (;;) {
        if (SS_UNLIKELY(cursor->next == cursor->end) && !refill(cursor))
            return cursor->status == SS_OK ? cut_one(cursor, false) : NULL;
        if (SS_UNLIKELY(cursor->next->kind == SS_EVENT_GAP)) {
            const ss_event *cut = cut_one(cursor, true);
            if (cut)
                return cut;
        }
        ss_event *event = cursor->next++;
        if (SS_UNLIKELY(event->time < cursor->latest))
            event->time = cursor->latest; /* a thread was preempted between reading the clock and writing */
        cursor->latest = event->time;
        if (apply(cursor, event))
            return event;
    }
}

const ss_range *ss_cursor_inner_ranges(ss_cursor *cursor, uint32_t thread, size_t most, size_t *count)
{
    const open_range *innermost = ss_nesting_innermost(&cursor->nesting, thread);
    size_t depth = 0;
    for (const open_range *open = innermost; open && depth < most; open = ss_nesting_outer(&cursor->nesting, open))
        depth++;
    *count = ss_vec_reserve(&cursor->listed, depth) ? depth : 0;
    cursor->process->out_of_memory |= *count < depth;
    depth = *count;
    for (const open_range *open = innermost; open && depth; open = ss_nesting_outer(&cursor->nesting, open))
        cursor->listed.items[--depth] = open->range;
    return cursor->listed.items;
}

const ss_range *ss_cursor_open_ranges(ss_cursor *cursor, uint32_t thread, size_t *count)
{
    return ss_cursor_inner_ranges(cursor, thread, SIZE_MAX, count);
}

const ss_block *ss_cursor_live_blocks(const ss_cursor *cursor, size_t *count)
{
    *count = cursor->blocks.count;
    return cursor->blocks.items;
}

int64_t ss_cursor_live_bytes(const ss_cursor *cursor, ss_device device)
{
    const device_total *total = find_total(cursor, device);
    return total ? total->bytes : 0;
}
