/* choice.h - of all the objects on the paths to a target's memory, chooses the one to call its holder. */
#ifndef SS_PROBES_PYTHON_HOLDERS_CHOICE_H
#define SS_PROBES_PYTHON_HOLDERS_CHOICE_H

#include "probes/python/holders/heap.h"

typedef struct ss_choice {
    uint32_t place;   /* 0 when there are no hits, or memory runs out */
    int64_t branches; /* for a container, how many of its items lead to the target; otherwise 0 */
    int64_t copies;   /* how many roots like this one share the target, such as one local in many threads */
    int64_t weight;   /* of a rival's hits */
} ss_choice;

ss_choice ss_choose_holder(const ss_heap *heap, const ss_target *target);
/* Finds another container that has been collecting the target's blocks for as long as `bounded` has. It must have no
 * limit of its own. It must also be older than the last search, which rules out a copy made in each step. */
ss_choice ss_choose_rival(const ss_heap *heap, const ss_target *target, uint32_t bounded);
/* rival.c. A bounded container that is still filling can hide a leak from the same site. Returns `chosen`, unless it is
 * bounded and an unbounded container has been seen to grow beside it. Updates target->rival. */
ss_choice ss_prefer_rival(const ss_heap *heap, const ss_target *target, ss_choice chosen);

/* The last place on the path to this one that is outside any autograd graph. */
static inline uint32_t ss_outer_place(const ss_heap *heap, uint32_t place)
{
    return heap->places.items[place].entry ? heap->places.items[place].entry : place;
}

#endif
