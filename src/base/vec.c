#include "base/vec.h"

#include <stdint.h>

bool ss_vec_grow_(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = SS_MAX(wanted, SS_MAX(*capacity + *capacity / 2, (size_t)8));
    if (grown > SIZE_MAX / 2 / item_size)
        return false;
    void *pointer;
    memcpy(&pointer, items, sizeof pointer);
    pointer = realloc(pointer, grown * item_size);
    if (!pointer)
        return false;
    memcpy(items, &pointer, sizeof pointer);
    *capacity = grown;
    return true;
}

bool ss_vec_extend_(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_size)
{
    if (wanted > *capacity && !ss_vec_grow_(items, capacity, wanted, item_size))
        return false;
    char *pointer;
    memcpy(&pointer, items, sizeof pointer);
    memset(pointer + *count * item_size, 0, (wanted - *count) * item_size);
    *count = wanted;
    return true;
}

void ss_vec_shrink_(void *items, size_t *capacity, size_t count, size_t item_size)
{
    void *old;
    memcpy((void *)&old, items, sizeof old);
    /* A new block, because realloc() would leave a small hole after each of many vectors. */
    void *exact = count && count < *capacity ? malloc(count * item_size) : NULL;
    if (!exact)
        return;
    memcpy(exact, old, count * item_size);
    free(old);
    memcpy(items, (void *)&exact, sizeof exact);
    *capacity = count;
}
