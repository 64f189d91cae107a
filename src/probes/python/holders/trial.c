#include "probes/python/holders/heap.h"

enum { RESULT_NS = 2000000, GARBAGE_NS = 5000000 };

/* It starts with what the search has found. */
static ss_heap begin_trial(const ss_heap *heap, int64_t time_limit)
{
    ss_heap trial = {.deadline = SS_MIN(ss_heap_now() + time_limit, heap->deadline),
                     .quarry_of_site = heap->quarry_of_site,
                     .avoids_graphs = heap->avoids_graphs,
                     .reads_saved = heap->reads_saved,
                     .stopped = heap->stopped || !heap->quarry_of_site.count};
    SS_VEC_EACH (const ss_quarry, quarry, &heap->quarries)
        trial.stopped |= !ss_vec_push(&trial.quarries, (ss_quarry){.bytes = quarry->bytes, .found = quarry->found});
    size_t position = 0;
    for (const ss_map_entry *block; !trial.stopped && (block = ss_map_next(&heap->blocks, &position));) {
        uint64_t *counted = ss_map_put(&trial.blocks, block->key);
        trial.stopped = !counted;
        if (counted)
            *counted = 1;
    }
    return trial;
}

static void end_trial(ss_heap *trial)
{
    trial->quarry_of_site = (ss_map){0}; /* the search's */
    ss_heap_release(trial);
}

void ss_heap_excuse_result(ss_heap *heap, PyObject *result)
{
    if (result == Py_None)
        return;
    ss_heap trial = begin_trial(heap, RESULT_NS);
    ss_heap_add_root(&trial, result, (ss_root){SS_ROOT_NATIVE});
    ss_heap_walk(&trial);
    for (size_t i = 0; trial.quarries.count == heap->quarries.count && i < heap->quarries.count; i++) {
        ss_quarry *quarry = &heap->quarries.items[i];
        int64_t returned = trial.quarries.items[i].found - quarry->found;
        /* The result may be the very container that grows, with a holder that is still to be found. */
        if (returned <= 2 * quarry->found)
            quarry->bytes -= returned;
    }
    end_trial(&trial);
}

void ss_heap_try_recent_garbage(ss_heap *heap, bool frozen)
{
    ss_heap trial = begin_trial(heap, GARBAGE_NS);
    bool explains =
        !trial.stopped && ss_heap_search_recent_garbage(&trial, frozen, GARBAGE_NS) && ss_heap_is_explained(&trial);
    end_trial(&trial);
    if (explains)
        ss_heap_search_recent_garbage(heap, frozen, GARBAGE_NS);
}
