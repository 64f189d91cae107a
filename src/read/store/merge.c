/* Reads the spilled runs and the one in memory side by side, earliest record first. */
#include "read/store/runs.h"
#include "read/store/store.h"

typedef struct lane {
    ss_record *next, *records;
    const uint32_t *place, *end; /* of `next` in the order of `records` */
    ss_spill_records *batch;     /* NULL for the run in memory */
    ss_run unread;
} lane;

struct ss_merge {
    ss_store *store;
    bool consumes, started;
    uint32_t skipped;
    ss_time rival; /* the first lane stays first while it is earlier than this */
    ss_spill_records *batches;
    ss_status status;
    ss_error error;
    size_t lane_count;
    lane **heap;
    lane lanes[];
};

static bool load_batch(ss_merge *merge, lane *into)
{
    ss_spill *spill = &merge->store->spill;
    while (into->unread.first < into->unread.end && merge->status == SS_OK) {
        size_t batch = into->unread.first++;
        merge->status = ss_spill_read(spill, batch, merge->skipped, into->batch, &merge->error);
        if (merge->consumes)
            ss_spill_discard(spill, batch);
        if (merge->status != SS_OK || !into->batch->count)
            continue;
        into->records = into->batch->records;
        into->place = into->batch->order;
        into->end = into->place + into->batch->count;
        return true;
    }
    return false;
}

/* False when the lane has no more. */
static inline bool advance(ss_merge *merge, lane *moving)
{
    if (SS_LIKELY(moving->end - moving->place > SS_STORE_PREFETCH))
        __builtin_prefetch(&moving->records[moving->place[SS_STORE_PREFETCH]]);
    if (SS_UNLIKELY(++moving->place == moving->end) && !load_batch(merge, moving))
        return false;
    moving->next = &moving->records[*moving->place];
    return true;
}

/* Records that tie come in the order of their runs. */
static inline bool lane_precedes(const lane *a, const lane *b)
{
    if (SS_LIKELY(a->next->time != b->next->time))
        return a->next->time < b->next->time;
    if (ss_record_precedes(a->next, b->next))
        return true;
    return !ss_record_precedes(b->next, a->next) && a < b;
}

static void sift_down(ss_merge *merge, size_t place)
{
    lane **heap = merge->heap;
    size_t count = merge->lane_count;
    lane *sinking = heap[place];
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && lane_precedes(heap[child + 1], heap[child]);
        if (!lane_precedes(heap[child], sinking))
            break;
        heap[place] = heap[child];
    }
    heap[place] = sinking;
    merge->rival = SS_MIN(count > 1 ? heap[1]->next->time : INT64_MAX, count > 2 ? heap[2]->next->time : INT64_MAX);
}

static void start_lanes(ss_merge *merge)
{
    const ss_store *store = merge->store;
    for (size_t i = 0; i < store->spill.runs.count; i++) {
        lane *added = &merge->lanes[merge->lane_count];
        *added = (lane){.batch = &merge->batches[i], .unread = store->spill.runs.items[i]};
        merge->lane_count += load_batch(merge, added);
    }
    if (store->held.count)
        merge->lanes[merge->lane_count++] =
            (lane){.records = store->held.items, .place = store->order, .end = store->order + store->held.count};
    for (size_t i = 0; i < merge->lane_count; i++) {
        merge->lanes[i].next = &merge->lanes[i].records[*merge->lanes[i].place];
        merge->heap[i] = &merge->lanes[i];
    }
    for (size_t place = merge->lane_count; place-- > 0;)
        sift_down(merge, place);
}

ss_status ss_merge_open(ss_store *store, bool consumes, uint32_t skipped, ss_merge **out, ss_error *err)
{
    size_t runs = store->spill.runs.count;
    ss_merge *merge = calloc(1, sizeof *merge + (runs + 1) * sizeof(lane));
    if (!merge)
        return ss_fail_nomem(err);
    merge->store = store;
    merge->consumes = consumes;
    merge->skipped = skipped;
    merge->batches = malloc(runs * sizeof *merge->batches + 1);
    merge->heap = (lane **)malloc((runs + 1) * sizeof *merge->heap);
    if (!merge->batches || !merge->heap) {
        ss_merge_close(merge);
        return ss_fail_nomem(err);
    }
    start_lanes(merge);
    *out = merge;
    return SS_OK;
}

ss_record *ss_merge_next(ss_merge *merge)
{
    if (SS_LIKELY(merge->started && merge->lane_count)) {
        lane *first = merge->heap[0];
        bool has_more = advance(merge, first);
        if (SS_LIKELY(has_more && first->next->time < merge->rival))
            return first->next;
        if (!has_more)
            merge->heap[0] = merge->heap[--merge->lane_count];
        sift_down(merge, 0);
    }
    merge->started = true;
    if (merge->status != SS_OK)
        merge->lane_count = 0;
    return merge->lane_count ? merge->heap[0]->next : NULL;
}

ss_status ss_merge_check(const ss_merge *merge, ss_error *err)
{
    return merge->status == SS_OK ? SS_OK : ss_fail(err, merge->status, "%s", merge->error.message);
}

void ss_merge_close(ss_merge *merge)
{
    free(merge->batches);
    free((void *)merge->heap);
    free(merge);
}
