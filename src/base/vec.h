/* vec.h - a typed, growable array. A zeroed one is valid and empty. Growing may move the items.
 *
 *     SS_VEC(row) rows = {0};
 *     row *added = ss_vec_add(&rows);     // zeroed, or NULL when memory runs out
 *     SS_VEC_EACH (row, it, &rows) ...
 *     ss_vec_release(&rows);
 *
 * The macros evaluate their arguments more than once. */
#ifndef SS_BASE_VEC_H
#define SS_BASE_VEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define SS_VEC(type)            \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* `items` is the address of the vector's pointer. */
bool ss_vec_grow_(void *items, size_t *capacity, size_t wanted, size_t item_size);
void ss_vec_shrink_(void *items, size_t *capacity, size_t count, size_t item_size);
bool ss_vec_extend_(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_size);

#define ss_vec_reserve(vec, wanted) \
    ((wanted) <= (vec)->capacity || ss_vec_grow_(&(vec)->items, &(vec)->capacity, wanted, sizeof *(vec)->items))

#define ss_vec_add(vec)                                                                              \
    ((__typeof__((vec)->items))(ss_vec_reserve(vec, (vec)->count + 1)                                \
                                    ? memset(&(vec)->items[(vec)->count++], 0, sizeof *(vec)->items) \
                                    : NULL))

/* False when memory runs out. */
#define ss_vec_push(vec, ...) \
    (ss_vec_reserve(vec, (vec)->count + 1) && ((vec)->items[(vec)->count++] = (__VA_ARGS__), true))

/* Adds zeroed items until there are at least `wanted`. False when memory runs out. */
#define ss_vec_extend(vec, wanted) \
    ((wanted) <= (vec)->count ||   \
     ss_vec_extend_(&(vec)->items, &(vec)->count, &(vec)->capacity, wanted, sizeof *(vec)->items))

/* Frees the spare room. */
#define ss_vec_shrink(vec) ss_vec_shrink_(&(vec)->items, &(vec)->capacity, (vec)->count, sizeof *(vec)->items)

#define ss_vec_sort(vec, compare) \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

#define ss_vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define ss_vec_release(vec) (free((void *)(vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

#define SS_VEC_EACH(type, it, vec) for (type *it = (vec)->items; it && it < (vec)->items + (vec)->count; it++)
/* A vector that borrows the first `most` items. */
#define SS_VEC_FIRST(vec, most) (&(__typeof__(*(vec))){(vec)->items, SS_MIN((vec)->count, (size_t)(most))})

/* For comparison functions: negative, zero or positive. */
#define SS_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define SS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SS_MAX(a, b) ((a) > (b) ? (a) : (b))

#endif
