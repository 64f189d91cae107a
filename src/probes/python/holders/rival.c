#include "probes/python/holders/rival.h"

#include "probes/python/holders/limits.h"
#include "probes/python/holders/tensors.h"

/* The site's series shows the bounded container's growth, so the rival's own must be plain from its items. */
enum { FEWEST_BRANCHES = 5 };

static bool has_room_to_a_limit(const ss_heap *heap, ss_choice container)
{
    PyObject *object = heap->places.items[container.place].object;
    ss_holder holder = {.items = ss_count_items(object)};
    ss_chain chain;
    ss_chain_spell(heap, container.place, &chain);
    if (chain.root)
        ss_find_limit(object, &chain, &holder);
    ss_chain_release(&chain);
    return holder.limit && holder.items <= holder.limit;
}

ss_choice ss_prefer_rival(const ss_heap *heap, const ss_quarry *quarry, ss_choice chosen)
{
    ss_rival *known = quarry->rival;
    ss_choice rival = {0};
    if (chosen.branches && has_room_to_a_limit(heap, chosen))
        rival = ss_choose_rival(heap, quarry, chosen.place);
    if (!rival.place || has_room_to_a_limit(heap, rival)) {
        *known = (ss_rival){0};
        return chosen;
    }
    const PyObject *object = heap->places.items[rival.place].object;
    if (known->address != (uintptr_t)object)
        *known = (ss_rival){(uintptr_t)object, rival.branches};
    known->needs_search = true; /* nor would the series show it being emptied */
    known->has_grown = rival.branches > known->first_branches;
    return known->has_grown && rival.branches >= FEWEST_BRANCHES ? rival : chosen;
}
