/* Turns the sorted records into events: a range becomes a BEGIN, and an END when its time has come. */
#include "read/store/runs.h"
#include "read/store/store.h"

enum { BATCH = 256 };

typedef struct ending {
    ss_time time;
    uint32_t id, order, thread;
    uint8_t flags;
} ending;

typedef struct reading {
    const ss_store *store;
    unsigned wanted;
    ss_merge *merge;
    const ss_record *next;
    uint32_t skipped; /* categories */
    uint32_t begun;
    SS_VEC(ending) endings; /* a heap */
    ss_event events[BATCH];
} reading;

static bool is_memory(const ss_record *record)
{
    return record->kind >= SS_EVENT_ALLOC && record->kind <= SS_EVENT_OOM;
}

static uint32_t skipped_categories(unsigned wanted)
{
    if (!(wanted & SS_WANT_RANGES))
        return (1U << SS_CATEGORY_COUNT) - 1;
    return (wanted & SS_SKIP_PYTHON ? 1U << SS_CATEGORY_PYTHON : 0) |
           (wanted & SS_SKIP_HOST ? (1U << SS_CATEGORY_KERNEL) - 1 : 0);
}

static inline bool is_wanted(const reading *self, const ss_record *record)
{
    if (is_memory(record))
        return self->wanted & SS_WANT_MEMORY;
    return record->kind == SS_EVENT_GAP || !(self->skipped >> record->range.category & 1);
}

static void fetch(reading *self)
{
    do
        self->next = ss_merge_next(self->merge);
    while (self->next && !is_wanted(self, self->next));
}

static ss_status open_reading(ss_process *process, unsigned wanted, void **out, ss_error *err)
{
    reading *self = calloc(1, sizeof *self);
    if (!self)
        return ss_fail_nomem(err);
    self->store = process->source_state;
    self->wanted = wanted;
    self->skipped = skipped_categories(wanted);
    ss_status status = ss_merge_open(process->source_state, false, self->skipped, &self->merge, err);
    if (status != SS_OK) {
        free(self);
        return status;
    }
    fetch(self);
    *out = self;
    return SS_OK;
}

/* Of two that end together, the one that began later is the inner. */
static inline bool ends_first(const ending *a, const ending *b)
{
    return a->time != b->time ? a->time < b->time : a->order > b->order;
}

static bool push_ending(reading *self, ending added)
{
    if (!ss_vec_reserve(&self->endings, self->endings.count + 1))
        return false;
    ending *heap = self->endings.items;
    size_t place = self->endings.count++;
    for (; place && ends_first(&added, &heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = added;
    return true;
}

static void pop_ending(reading *self, ss_event *event)
{
    ending *heap = self->endings.items;
    *event = (ss_event){heap->time + self->store->shift, heap->thread, SS_EVENT_END,
                        .range = {.id = heap->id, .flags = heap->flags}};
    size_t count = --self->endings.count;
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && ends_first(&heap[child + 1], &heap[child]);
        if (!ends_first(&heap[child], &heap[count]))
            break;
        heap[place] = heap[child];
    }
    heap[place] = heap[count];
}

/* A range that begins as another ends is its sibling, but an instant at that moment still lies inside. */
static bool ending_is_due(const reading *self)
{
    if (!self->endings.count || !self->next)
        return self->endings.count;
    ss_time end = self->endings.items->time;
    return end < self->next->time || (end == self->next->time && self->next->kind == SS_EVENT_BEGIN);
}

static ss_block block_of(const ss_record *record, ss_time time)
{
    return (ss_block){.id = record->block.id,
                      .address = record->block.address,
                      .bytes = record->block.bytes,
                      .reserved = record->block.reserved,
                      .birth = time,
                      .stack = record->stack,
                      .label = record->block.label,
                      .thread = record->thread,
                      .device = record->block.device,
                      .origin = record->block.origin,
                      .owner = record->block.owner,
                      .flags = record->flags};
}

static bool take_record(reading *self, const ss_record *record, ss_event *event)
{
    event->time = record->time + self->store->shift;
    event->thread = record->thread;
    event->kind = record->kind;
    if (is_memory(record)) {
        event->block = block_of(record, event->time);
        return true;
    }
    uint32_t detail = self->wanted & SS_WANT_DETAILS ? record->range.detail : 0;
    event->range = (ss_range){.id = record->serial,
                              .begin = event->time,
                              .sequence = record->range.sequence,
                              .correlation = record->range.correlation,
                              .detail = detail ? ss_store_find_detail(self->store, detail) : NULL,
                              .name = record->range.name,
                              .stack = record->stack,
                              .forward_thread = record->range.forward_thread,
                              .external_id = record->range.external_id,
                              .category = record->range.category,
                              .flags = record->flags & (uint8_t)~SS_RANGE_CUT};
    return record->kind != SS_EVENT_BEGIN ||
           push_ending(self, (ending){record->range.end, record->serial, self->begun++, record->thread,
                                      record->flags & SS_RANGE_CUT});
}

static ss_status read_events(void *state, ss_event **events, size_t *count, ss_error *err)
{
    reading *self = state;
    size_t made = 0;
    for (; made < BATCH; made++) {
        if (ending_is_due(self)) {
            pop_ending(self, &self->events[made]);
            continue;
        }
        if (!self->next)
            break;
        if (!take_record(self, self->next, &self->events[made]))
            return ss_fail_nomem(err);
        fetch(self);
    }
    *events = self->events;
    *count = made;
    return ss_merge_check(self->merge, err);
}

static void close_reading(void *state)
{
    reading *self = state;
    ss_merge_close(self->merge);
    ss_vec_release(&self->endings);
    free(self);
}

static void release_store(void *store)
{
    ss_store_destroy(store);
}

const ss_source ss_store_source = {open_reading, read_events, close_reading, release_store};
