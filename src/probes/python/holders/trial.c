#include "probes/python/holders/heap.h"

enum { RESULT_NS = 2000000, GARBAGE_NS = 5000000 };

/* A trial is a separate walk that starts with what the search has found so far. */
static ss_heap begin_trial(const ss_heap *heap, int64_t time_limit)
{
    ss_heap trial = {.deadline = SS_MIN(ss_heap_now() + time_limit, heap->deadline),
                     .target_of_site = heap->target_of_site,
                     .avoids_graphs = heap->avoids_graphs,
                     .reads_saved = heap->reads_saved,
                     .stopped = heap->stopped || !heap->target_of_site.count};
    SS_VEC_EACH (const ss_target, target, &heap->targets)
        trial.stopped |= !ss_vec_push(&trial.targets, (ss_target){.bytes = target->bytes, .found = target->found});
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
    trial->target_of_site = (ss_map){0}; /* the search's */
    ss_heap_release(trial);
}

void ss_heap_excuse_result(ss_heap *heap, PyObject *result)
{
    if (result == Py_None)
        return;
    ss_heap trial = begin_trial(heap, RESULT_NS);
    ss_heap_add_root(&trial, result, (ss_root){SS_ROOT_NATIVE});
    ss_heap_walk(&trial);
    for (size_t i = 0; trial.targets.count == heap->targets.count && i < heap->targets.count; i++) {
        ss_target *target = &heap->targets.items[i];
        int64_t returned = trial.targets.items[i].found - target->found;
        /* If the result holds most of the memory, it may be the growing container itself. Then keep looking for its
         * holder. */
        if (returned <= 2 * target->found)
            target->bytes -= returned;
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
