#include "base/pairs.h"

#include "base/search.h"

/* Merges items[0, middle) with items[middle, count), and moves only the part in which they overlap. */
static bool merge(ss_pair *items, size_t middle, size_t count, ss_pairs *spare)
{
    if (items[middle - 1].key <= items[middle].key)
        return true;
    size_t out = ss_bisect(i, middle - 1, items[i].key <= items[middle].key);
    size_t moved = middle - out;
    if (!ss_vec_reserve(spare, moved) || !spare->items)
        return false;
    memcpy(spare->items, items + out, moved * sizeof *items);
    for (size_t left = 0, right = middle; left < moved; out++)
        items[out] = right < count && items[right].key < spare->items[left].key ? items[right++] : spare->items[left++];
    return true;
}

bool ss_pairs_sort(ss_pairs *pairs)
{
    ss_pairs spare = {0};
    bool fine = true;
    for (size_t half = 1; half < pairs->count; half *= 2)
        for (size_t first = 0; fine && first + half < pairs->count; first += 2 * half)
            fine = merge(pairs->items + first, half, SS_MIN(2 * half, pairs->count - first), &spare);
    ss_vec_release(&spare);
    return fine;
}

ss_pair *ss_pairs_find(const ss_pairs *pairs, uint64_t key, size_t *place)
{
    size_t low = SS_MIN(*place, pairs->count);
    size_t high = low;
    for (size_t stride = 1; low && pairs->items[low - 1].key >= key; stride *= 2) {
        high = low - 1;
        low = high - SS_MIN(stride, high);
    }
    for (size_t stride = 1; high < pairs->count && pairs->items[high].key < key; stride *= 2) {
        low = high + 1;
        high = SS_MIN(high + stride, pairs->count);
    }
    *place = low + ss_bisect(i, high - low, pairs->items[low + i].key < key);
    return *place < pairs->count && pairs->items[*place].key == key ? &pairs->items[*place] : NULL;
}
