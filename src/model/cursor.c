#include "model/cursor.h"

#include "base/nesting.h"
#include "model/live_blocks.h"

typedef struct open_range {
    ss_nested nested;
    ss_range range;
} open_range;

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
    ss_live_blocks blocks;
    const ss_owner_log *owners;
    ss_owner_reader owner_reader;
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

void ss_cursor_use_owners(ss_cursor *cursor, const ss_owner_log *owners)
{
    cursor->owners = owners && owners->recent.count ? owners : NULL;
}

void ss_cursor_narrow(ss_cursor *cursor, ss_time begin, ss_time end)
{
    const ss_source *source = cursor->process->source;
    if (source && source->narrow)
        source->narrow(cursor->reading, begin, end);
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
    ss_live_blocks_release(&cursor->blocks);
    free(cursor);
    return status;
}

static bool run_out(ss_cursor *cursor)
{
    cursor->status = ss_fail_nomem(&cursor->error);
    cursor->next = cursor->end;
    return false;
}

static SS_APART bool begin_async(ss_cursor *cursor, const ss_range *range)
{
    if (ss_map_get(&cursor->async_index, range->id))
        return false;
    if (!ss_map_set(&cursor->async_index, range->id, cursor->async.count) || !ss_vec_push(&cursor->async, *range))
        return run_out(cursor);
    ss_vec_last(&cursor->async)->detail = NULL;
    return true;
}

static inline void complete_begin(ss_range *range, const ss_event *event, ss_time begin, ss_stack stack)
{
    range->thread = event->thread;
    range->begin = begin;
    range->stack = stack;
}

SS_INLINE bool begin_range(ss_cursor *cursor, ss_event *event)
{
    const open_range *outer = ss_nesting_innermost(&cursor->nesting, event->thread);
    ss_range *range = &event->range;
    ss_time begin = range->flags & SS_RANGE_RESUMED ? range->begin : event->time;
    bool inherits = !range->stack && outer && outer->range.category != SS_CATEGORY_PHASE;
    ss_stack stack = inherits ? outer->range.stack : range->stack;
    if (SS_UNLIKELY(range->flags & SS_RANGE_ASYNC)) {
        complete_begin(range, event, begin, stack);
        return begin_async(cursor, range);
    }
    open_range *open = ss_nesting_push(&cursor->nesting, event->thread, range->id, sizeof *open);
    if (SS_UNLIKELY(!open))
        return run_out(cursor);
    /* The copy comes first: reading a struct just after writing to its members stalls the processor. */
    open->range = *range;
    open->range.detail = NULL;
    complete_begin(&open->range, event, begin, stack);
    complete_begin(range, event, begin, stack);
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

SS_INLINE bool end_nested(ss_cursor *cursor, open_range *open, ss_event *event)
{
    complete_end(event, &open->range);
    ss_nesting_remove(&cursor->nesting, open);
    return true;
}

static SS_APART bool end_out_of_order(ss_cursor *cursor, ss_event *event)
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

SS_INLINE bool end_range(ss_cursor *cursor, ss_event *event)
{
    open_range *open = ss_nesting_innermost(&cursor->nesting, event->thread);
    return SS_LIKELY(open && open->nested.id == event->range.id) ? end_nested(cursor, open, event)
                                                                 : end_out_of_order(cursor, event);
}

static bool take_owner(ss_cursor *cursor, ss_block *block)
{
    ss_status status = ss_owner_log_read(cursor->owners, &cursor->owner_reader, block, &cursor->error);
    if (status != SS_OK) {
        cursor->status = status;
        cursor->next = cursor->end;
    }
    return status == SS_OK;
}

static bool add_block(ss_cursor *cursor, ss_event *event)
{
    ss_block *block = &event->block;
    ss_block *kept = block->bytes < 0 ? NULL : ss_live_blocks_add(&cursor->blocks, block);
    if (!kept)
        return cursor->blocks.out_of_memory && run_out(cursor);
    block->slot = kept->slot;
    if (!(block->flags & SS_BLOCK_RESUMED)) {
        kept->birth = block->birth = event->time;
        kept->thread = block->thread = event->thread;
    }
    if (cursor->owners && !take_owner(cursor, block))
        return false;
    kept->owner = block->owner;
    return true;
}

static bool remove_block(ss_cursor *cursor, ss_event *event)
{
    ss_block *block = &event->block;
    int64_t reserved = block->reserved;
    uint8_t flags = block->flags;
    if (!ss_live_blocks_remove(&cursor->blocks, block->id, flags & SS_BLOCK_CUT, block))
        return false;
    block->reserved = reserved;
    block->flags = flags;
    return true;
}

static bool tag_block(ss_cursor *cursor, ss_event *event)
{
    ss_block *block = ss_live_blocks_find(&cursor->blocks, event->block.id);
    if (!block)
        return false;
    if (event->block.owner != SS_OWNER_OTHER && !cursor->owners)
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
static SS_APART const ss_event *cut_one(ss_cursor *cursor, bool blocks_too)
{
    const ss_range *open = next_to_cut(cursor);
    if (open) {
        cursor->made =
            (ss_event){cursor->latest, open->thread, SS_EVENT_END, .range = {.id = open->id, .flags = SS_RANGE_CUT}};
        end_range(cursor, &cursor->made);
        return &cursor->made;
    }
    if (!blocks_too || !cursor->blocks.list.count)
        return NULL;
    const ss_block *block = ss_vec_last(&cursor->blocks.list);
    cursor->made = (ss_event){cursor->latest, block->thread, SS_EVENT_FREE,
                              .block = {.id = block->id, .reserved = SS_UNKNOWN, .flags = SS_BLOCK_CUT}};
    remove_block(cursor, &cursor->made);
    return &cursor->made;
}

static SS_APART bool refill(ss_cursor *cursor)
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

static SS_APART bool apply_to_block(ss_cursor *cursor, ss_event *event)
{
    if (event->kind == SS_EVENT_ALLOC)
        return add_block(cursor, event);
    if (event->kind == SS_EVENT_FREE)
        return remove_block(cursor, event);
    return event->kind == SS_EVENT_OOM || tag_block(cursor, event);
}

/* False when the event is to be dropped. */
SS_INLINE bool apply(ss_cursor *cursor, ss_event *event)
{
    unsigned kind = event->kind;
    if (SS_LIKELY(kind <= SS_EVENT_END))
        return cursor->wanted & SS_WANT_RANGES &&
               (kind == SS_EVENT_BEGIN ? begin_range(cursor, event) : end_range(cursor, event));
    if (kind >= SS_EVENT_ALLOC && kind <= SS_EVENT_OOM)
        return cursor->wanted & SS_WANT_MEMORY && apply_to_block(cursor, event);
    if (kind == SS_EVENT_GAP)
        return true;
    event->range.begin = event->time;
    event->range.thread = event->thread;
    return cursor->wanted & SS_WANT_RANGES;
}

SS_INLINE const ss_event *next_event(ss_cursor *cursor)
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

const ss_event *ss_cursor_next(ss_cursor *cursor)
{
    return next_event(cursor);
}

typedef bool reply_function(void *context, ss_listener *listener, ss_reply reply);

SS_INLINE bool send(ss_cursor *cursor, const ss_event *event, ss_listener *const *first, size_t chain,
                    reply_function *on_reply, void *context)
{
    for (ss_listener *each = first[chain]; each; each = each->next[chain]) {
        ss_reply reply = each->on_event(each->state, cursor, event);
        if (SS_UNLIKELY(reply != SS_REPLY_MORE) && !on_reply(context, each, reply))
            return false;
    }
    return true;
}

void ss_cursor_send(ss_cursor *cursor, ss_listener *const first[SS_CHAIN_COUNT],
                    bool (*on_reply)(void *context, ss_listener *listener, ss_reply reply), void *context)
{
    bool goes_on = true; /* Separate loops predict better. Those who listen to BEGIN listen to END too. */
    for (const ss_event *event; goes_on && (event = next_event(cursor));) {
        if (event->kind > SS_EVENT_END)
            goes_on = send(cursor, event, first, event->kind, on_reply, context);
        else if (event->range.flags & SS_RANGE_INNER)
            goes_on = send(cursor, event, first, SS_INNER_CHAIN, on_reply, context);
        else
            goes_on = send(cursor, event, first, SS_EVENT_BEGIN, on_reply, context);
    }
}

const ss_range *ss_cursor_open_ranges(ss_cursor *cursor, uint32_t thread, size_t most, size_t *count)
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

const ss_block *ss_cursor_live_blocks(const ss_cursor *cursor, size_t *count)
{
    *count = cursor ? cursor->blocks.list.count : 0;
    return cursor ? cursor->blocks.list.items : NULL;
}

int64_t ss_cursor_live_bytes(const ss_cursor *cursor, ss_device device)
{
    return ss_live_blocks_bytes(&cursor->blocks, device);
}
