#include "read/store/store.h"
#include "read/store/runs.h"

#include <sys/mman.h>

enum { SORTING_BYTES = 36, MIN_HELD = 64, MOST_HELD = 1 << 23, MOST_HELD_ONCE_SPILLING = 1 << 19, HUGE_PAGE = 2 << 20 };

ss_store *ss_store_create_sorter(size_t budget)
{
    ss_store *store = malloc(sizeof *store);
    if (!store)
        return NULL;
    size_t fitting = budget / (sizeof(ss_record) + SORTING_BYTES);
    *store = (ss_store){.most_held = SS_MIN(SS_MAX(fitting, (size_t)MIN_HELD), (size_t)MOST_HELD),
                        .begin = INT64_MAX,
                        .end = INT64_MIN};
    return store;
}

ss_store *ss_store_create(ss_process *process, size_t budget)
{
    ss_store *store = ss_store_create_sorter(budget);
    if (!store)
        return NULL;
    store->process = process;
    process->source = &ss_store_source;
    process->source_state = store;
    return store;
}

void ss_store_destroy(ss_store *store)
{
    if (!store)
        return;
    ss_vec_release(&store->held);
    free(store->order);
    ss_spill_release(&store->spill);
    ss_arena_release(&store->arena);
    ss_vec_release(&store->details);
    ss_names_release(&store->detail_keys);
    ss_buffer_release(&store->detail_key);
    free(store);
}

static ss_status sort_held(ss_store *store, ss_error *err)
{
    if (store->status != SS_OK)
        return ss_fail(err, store->status, "%s", store->error.message);
    if (store->ordered == store->held.count)
        return SS_OK;
    uint32_t *order = realloc(store->order, store->held.count * sizeof *order);
    if (order)
        store->order = order;
    if (!order || !ss_records_sort(store->held.items, store->held.count, order, store->ordered))
        return ss_fail_nomem(err);
    store->ordered = store->held.count;
    return SS_OK;
}

static inline ss_record *held_in_order(const ss_store *store, size_t place)
{
    if (place + SS_STORE_PREFETCH < store->held.count)
        __builtin_prefetch(&store->held.items[store->order[place + SS_STORE_PREFETCH]]);
    return &store->held.items[store->order[place]];
}

static ss_status spill(ss_store *store, ss_error *err)
{
    SS_TRY(sort_held(store, err));
    for (size_t i = 0; i < store->held.count; i++)
        SS_TRY(ss_spill_add(&store->spill, held_in_order(store, i), err));
    SS_TRY(ss_spill_end_run(&store->spill, err));
    store->held.count = store->ordered = 0;
    if (store->most_held > MOST_HELD_ONCE_SPILLING) { /* long runs gain little now, and the analysis needs room too */
        store->most_held = MOST_HELD_ONCE_SPILLING;
        ss_vec_release(&store->held);
    }
    return SS_OK;
}

void *ss_store_allocate(size_t size)
{
    if (size < HUGE_PAGE / 2)
        return malloc(size);
    size += HUGE_PAGE - 1 - (size - 1) % HUGE_PAGE;
    void *block;
    if (posix_memalign(&block, HUGE_PAGE, size) != 0)
        return NULL;
    madvise(block, size, MADV_HUGEPAGE);
    return block;
}

/* Beyond a small size, the whole budget is allocated at once. Untouched pages cost nothing, and the records never move
 * again. */
static bool grow_held(ss_store *store)
{
    if (store->held.count < store->held.capacity)
        return true;
    if (store->held.count * sizeof(ss_record) < HUGE_PAGE / 8)
        return ss_vec_reserve(&store->held, store->held.count + 1);
    ss_record *records = ss_store_allocate(store->most_held * sizeof *records);
    if (!records)
        return false;
    memcpy(records, store->held.items, store->held.count * sizeof *records);
    free(store->held.items);
    store->held.items = records;
    store->held.capacity = store->most_held;
    return true;
}

static ss_status make_room(ss_store *store, ss_error *err)
{
    if (store->serial == UINT32_MAX)
        return ss_fail(err, SS_ERR_LIMIT, "it holds more than %u events, which is the limit", UINT32_MAX);
    if (store->held.count >= store->most_held)
        SS_TRY(spill(store, err));
    return grow_held(store) ? SS_OK : ss_fail_nomem(err);
}

static inline ss_record *append(ss_store *store, const ss_record *record)
{
    if (SS_UNLIKELY(store->held.count >= SS_MIN(store->held.capacity, store->most_held) ||
                    store->serial == UINT32_MAX)) {
        if (store->status == SS_OK)
            store->status = make_room(store, &store->error);
        if (store->status != SS_OK)
            return NULL;
    }
    ss_record *added = &store->held.items[store->held.count++];
    *added = *record;
    added->serial = ++store->serial;
    added->ahead = false;
    store->begin = SS_MIN(store->begin, record->time);
    store->end = SS_MAX(store->end, ss_record_end(record));
    return added;
}

void ss_store_add(ss_store *store, const ss_record *record)
{
    append(store, record);
}

void ss_store_add_before(ss_store *store, const ss_record *record, const ss_record *other)
{
    ss_record moved = *record;
    moved.time = other->time;
    ss_record *added = append(store, &moved);
    if (!added)
        return;
    added->serial = other->serial;
    added->ahead = true;
}

static void describe_detail(ss_buffer *key, const ss_detail *detail)
{
    key->length = 0;
    ss_buffer_varint(key, detail->group);
    ss_buffer_signed(key, detail->number);
    ss_buffer_signed(key, detail->bytes);
    ss_buffer_signed(key, detail->counted ? detail->flops : INT64_MIN);
    for (uint32_t i = 0; i < detail->argument_count; i++) {
        const ss_argument *argument = &detail->arguments[i];
        const uint64_t fields[] = {argument->kind,     argument->access, argument->in_list, argument->device,
                                   argument->position, argument->dtype,  argument->address, argument->count};
        for (size_t field = 0; field < SS_COUNT(fields); field++)
            ss_buffer_varint(key, fields[field]);
        for (uint32_t value = 0; value < argument->count; value++)
            ss_buffer_signed(key, argument->values[value]);
    }
}

static void *copy_to(ss_arena *arena, const void *bytes, size_t size)
{
    void *copy = ss_arena_alloc(arena, size ? size : 1);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

static const ss_detail *copy_detail(ss_arena *arena, const ss_detail *detail)
{
    ss_detail *copy = copy_to(arena, detail, sizeof *detail);
    ss_argument *arguments = copy_to(arena, detail->arguments, detail->argument_count * sizeof *arguments);
    if (!copy || !arguments)
        return NULL;
    copy->arguments = arguments;
    for (uint32_t i = 0; i < detail->argument_count; i++) {
        arguments[i].values = copy_to(arena, arguments[i].values, arguments[i].count * sizeof(int64_t));
        if (!arguments[i].values)
            return NULL;
    }
    return copy;
}

uint32_t ss_store_detail(ss_store *store, const ss_detail *detail)
{
    if (store->status != SS_OK)
        return 0;
    ss_buffer *key = &store->detail_key;
    describe_detail(key, detail);
    uint32_t number = key->failed ? 0 : ss_names_intern(&store->detail_keys, (const char *)key->bytes, key->length);
    if (number > store->details.count) {
        const ss_detail *copy = copy_detail(&store->arena, detail);
        number = copy && ss_vec_push(&store->details, copy) ? number : 0;
    }
    if (!number)
        store->status = ss_fail_nomem(&store->error);
    return number;
}

size_t ss_store_detail_bytes(const ss_store *store)
{
    return store->arena.bytes + store->detail_keys.arena.bytes;
}

const ss_detail *ss_store_find_detail(const ss_store *store, uint32_t number)
{
    return number && number <= store->details.count ? store->details.items[number - 1] : NULL;
}

static ss_status visit_merged(ss_store *store, ss_record_visitor visit, void *context, bool rewrites, ss_error *err)
{
    ss_merge *merge;
    SS_TRY(ss_merge_open(store, rewrites, 0, &merge, err));
    ss_status status = SS_OK;
    for (ss_record *record; status == SS_OK && (record = ss_merge_next(merge));) {
        visit(context, record);
        status = rewrites ? ss_spill_add(&store->spill, record, err) : SS_OK;
    }
    if (status == SS_OK)
        status = ss_merge_check(merge, err);
    ss_merge_close(merge);
    return status;
}

/* The visited records become a single run, so that later passes have next to nothing to merge. */
static ss_status visit_and_rewrite(ss_store *store, ss_record_visitor visit, void *context, ss_error *err)
{
    ss_spill *spill = &store->spill;
    SS_TRY(visit_merged(store, visit, context, true, err));
    SS_TRY(ss_spill_end_run(spill, err));
    spill->runs.items[0] = *ss_vec_last(&spill->runs);
    spill->runs.count = 1;
    ss_vec_release(&store->held);
    store->ordered = 0;
    return SS_OK;
}

ss_status ss_store_visit(ss_store *store, ss_record_visitor visit, void *context, ss_error *err)
{
    SS_TRY(sort_held(store, err));
    if (!store->spill.runs.count) {
        for (size_t i = 0; i < store->held.count; i++)
            visit(context, held_in_order(store, i));
        return SS_OK;
    }
    return store->process ? visit_and_rewrite(store, visit, context, err)
                          : visit_merged(store, visit, context, false, err);
}

void ss_store_shift(ss_store *store, ss_time offset)
{
    store->shift = offset;
}

ss_status ss_store_finish(ss_store *store, ss_error *err)
{
    if (store->serial) {
        store->process->begin = store->begin + store->shift;
        store->process->end = store->end + store->shift;
    }
    return sort_held(store, err);
}
