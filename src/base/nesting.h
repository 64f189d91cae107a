/* nesting.h - the ranges that are open, as a stack for each thread. A zeroed nesting is valid and empty.
 *
 * Ranges usually end innermost first, and then cost what a plain stack does. But any may end in constant time, however
 * many are open: they are linked, and are indexed by id once one ends out of turn.
 *
 * An item is any struct whose first member is an ss_nested. Pointers to items last until the next push. */
#ifndef SS_BASE_NESTING_H
#define SS_BASE_NESTING_H

#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"

/* A place is an offset into `words`; 0 is none. */
typedef struct ss_nested {
    uint64_t id;
    uint32_t stack, outer, inner;
    bool is_indexed;
} ss_nested;

typedef struct ss_nesting_stack {
    uint32_t innermost;
    bool awaits_index;
} ss_nesting_stack;

typedef struct ss_nesting {
    SS_VEC(uint64_t) words;
    uint32_t vacant; /* a place, whose `outer` is the next vacant one */
    SS_VEC(ss_nesting_stack) stacks;
    SS_VEC(uint32_t) awaiting_index; /* stacks */
    ss_map index;                    /* places by id */
    size_t count;                    /* of open items */
    bool out_of_memory;              /* sticky */
} ss_nesting;

bool ss_nesting_make_room_(ss_nesting *nesting, uint32_t stack, size_t size);
void *ss_nesting_look_up_(ss_nesting *nesting, uint32_t stack, uint64_t id);
void ss_nesting_unindex_(ss_nesting *nesting, const ss_nested *item);
void ss_nesting_release(ss_nesting *nesting);

static inline void *ss_nesting_at(const ss_nesting *nesting, uint32_t place)
{
    return place ? nesting->words.items + place : NULL;
}

static inline uint32_t ss_nesting_place(const ss_nesting *nesting, const void *item)
{
    return (uint32_t)((const uint64_t *)item - nesting->words.items);
}

/* These three return NULL when there is none. */

static inline void *ss_nesting_innermost(const ss_nesting *nesting, size_t stack)
{
    return stack < nesting->stacks.count ? ss_nesting_at(nesting, nesting->stacks.items[stack].innermost) : NULL;
}

static inline void *ss_nesting_outer(const ss_nesting *nesting, const void *item)
{
    return ss_nesting_at(nesting, ((const ss_nested *)item)->outer);
}

static inline void *ss_nesting_inner(const ss_nesting *nesting, const void *item)
{
    return ss_nesting_at(nesting, ((const ss_nested *)item)->inner);
}

/* A new innermost item, of which only the ss_nested is set. All have one `size`. NULL when memory runs out. */
static inline void *ss_nesting_push(ss_nesting *nesting, uint32_t stack, uint64_t id, size_t size)
{
    bool is_ready = nesting->vacant && stack < nesting->stacks.count && nesting->stacks.items[stack].awaits_index;
    if (SS_UNLIKELY(!is_ready) && !ss_nesting_make_room_(nesting, stack, size))
        return NULL;
    uint32_t place = nesting->vacant;
    uint32_t outer = nesting->stacks.items[stack].innermost;
    ss_nested *item = (ss_nested *)(nesting->words.items + place);
    nesting->vacant = item->outer;
    *item = (ss_nested){id, stack, outer};
    if (outer)
        ((ss_nested *)(nesting->words.items + outer))->inner = place;
    nesting->stacks.items[stack].innermost = place;
    nesting->count++;
    return item;
}

/* The open item with this id, on any stack; `stack` is where to look first. NULL when there is none. */
static inline void *ss_nesting_find(ss_nesting *nesting, uint32_t stack, uint64_t id)
{
    ss_nested *innermost = ss_nesting_innermost(nesting, stack);
    return SS_LIKELY(innermost && innermost->id == id) ? innermost : ss_nesting_look_up_(nesting, stack, id);
}

/* What follows the item's ss_nested can be read until the next push. */
static inline void ss_nesting_remove(ss_nesting *nesting, void *removed)
{
    ss_nested *item = removed;
    if (SS_UNLIKELY(item->is_indexed))
        ss_nesting_unindex_(nesting, item);
    uint32_t outer = item->outer;
    uint32_t inner = item->inner;
    if (SS_UNLIKELY(inner))
        ((ss_nested *)(nesting->words.items + inner))->outer = outer;
    else
        nesting->stacks.items[item->stack].innermost = outer;
    if (outer)
        ((ss_nested *)(nesting->words.items + outer))->inner = inner;
    item->outer = nesting->vacant;
    nesting->vacant = ss_nesting_place(nesting, item);
    nesting->count--;
}

#endif
