#include "base/min_heap.h"

static bool is_less(ss_pair a, ss_pair b)
{
    return a.key != b.key ? a.key < b.key : a.value < b.value;
}

bool ss_min_heap_push(ss_min_heap *heap, ss_pair pair)
{
    if (!ss_vec_push(heap, pair))
        return false;
    size_t at = heap->count - 1;
    for (; at && is_less(pair, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = pair;
    return true;
}

ss_pair ss_min_heap_pop(ss_min_heap *heap)
{
    ss_pair least = heap->items[0];
    ss_pair last = heap->items[--heap->count];
    size_t at = 0;
    for (size_t below = 1; below < heap->count; at = below, below = 2 * at + 1) {
        below += below + 1 < heap->count && is_less(heap->items[below + 1], heap->items[below]);
        if (!is_less(heap->items[below], last))
            break;
        heap->items[at] = heap->items[below];
    }
    heap->items[at] = last;
    return least;
}
