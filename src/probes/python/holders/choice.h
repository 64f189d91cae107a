/* choice.h - of all the places on the ways to a quarry, the one that answers for it. */
#ifndef SS_PROBES_PYTHON_HOLDERS_CHOICE_H
#define SS_PROBES_PYTHON_HOLDERS_CHOICE_H

#include "probes/python/holders/heap.h"

typedef struct ss_choice {
    uint32_t place;   /* 0 when there are no hits, or memory runs out */
    int64_t branches; /* of a container, those that lead to the quarry; otherwise 0 */
    int64_t copies;   /* or how many roots like this one share it, as the locals of many threads do */
    int64_t weight;   /* of a rival's hits */
} ss_choice;

ss_choice ss_choose_holder(const ss_heap *heap, const ss_quarry *quarry);
/* A container other than `bounded` that has been taking the quarry's blocks for as long, has no limit of its own, and
 * is older than the last search, unlike a copy that each step makes. */
ss_choice ss_choose_rival(const ss_heap *heap, const ss_quarry *quarry, uint32_t bounded);
/* rival.c. A bounded container that is still filling can hide a leak from the same site. Returns `chosen`, unless it is
 * bounded and an unbounded container has been seen to grow beside it. Updates quarry->rival. */
ss_choice ss_prefer_rival(const ss_heap *heap, const ss_quarry *quarry, ss_choice chosen);

/* The last place on the way that is outside any autograd graph. */
static inline uint32_t ss_outer_place(const ss_heap *heap, uint32_t place)
{
    return heap->places.items[place].entry ? heap->places.items[place].entry : place;
}

#endif
