#include "probes/python/holders/choice.h"

#include "probes/python/holders/limits.h"
#include "probes/python/holders/tensors.h"

/* The site grows because of the bounded container, so only the rival's own items can show that it grows too. */
enum { FEWEST_BRANCHES = 5 };

/* NOT_READ lasts until the end of the first search that meets the container. */
typedef enum bound { UNBOUNDED, BOUNDED, NOT_READ } bound;

static bound bound_of(const ss_heap *heap, ss_choice container)
{
    PyObject *object = heap->places.items[container.place].object;
    ss_holder holder = {.items = ss_count_items(object)};
    ss_chain chain;
    ss_chain_spell(heap, container.place, &chain);
    uint64_t question = chain.root ? ss_find_limit(object, &chain, &holder) : 0;
    ss_chain_release(&chain);
    if (!ss_apply_trimmed_length(question, &holder))
        return NOT_READ;
    return holder.limit && holder.items <= holder.limit ? BOUNDED : UNBOUNDED;
}

ss_choice ss_prefer_rival(const ss_heap *heap, const ss_target *target, ss_choice chosen)
{
    ss_rival *known = target->rival;
    bound chosen_bound = chosen.branches ? bound_of(heap, chosen) : UNBOUNDED;
    ss_choice rival = chosen_bound == UNBOUNDED ? (ss_choice){0} : ss_choose_rival(heap, target, chosen.place);
    bound rival_bound = rival.place ? bound_of(heap, rival) : BOUNDED;
    if (rival_bound == BOUNDED) {
        *known = (ss_rival){0};
        return chosen;
    }
    const PyObject *object = heap->places.items[rival.place].object;
    if (known->address != (uintptr_t)object)
        *known = (ss_rival){(uintptr_t)object, rival.branches};
    known->needs_search = true; /* only a search would show it being emptied */
    known->has_grown = rival.branches > known->first_branches;
    bool are_read = chosen_bound == BOUNDED && rival_bound == UNBOUNDED;
    return are_read && known->has_grown && rival.branches >= FEWEST_BRANCHES ? rival : chosen;
}
