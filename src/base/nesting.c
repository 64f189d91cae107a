#include "base/nesting.h"

enum { NEAR_THE_TOP = 8 };

static bool add_place(ss_nesting *nesting, size_t size)
{
    size_t place = SS_MAX(nesting->words.count, (size_t)1);
    size_t end = place + (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    if (end > UINT32_MAX || !ss_vec_extend(&nesting->words, end))
        return false;
    nesting->vacant = (uint32_t)place;
    return true;
}

bool ss_nesting_make_room_(ss_nesting *nesting, uint32_t stack, size_t size)
{
    bool fits = (nesting->vacant || add_place(nesting, size)) && ss_vec_extend(&nesting->stacks, (size_t)stack + 1) &&
                (nesting->stacks.items[stack].awaits_index || ss_vec_push(&nesting->awaiting_index, stack));
    if (fits)
        nesting->stacks.items[stack].awaits_index = true;
    nesting->out_of_memory |= !fits;
    return fits;
}

/* Items are indexed from the innermost outwards, as far as the first that is indexed already. */
static void index_stack(ss_nesting *nesting, uint32_t stack)
{
    nesting->stacks.items[stack].awaits_index = false;
    for (ss_nested *item = ss_nesting_innermost(nesting, stack); item && !item->is_indexed;
         item = ss_nesting_outer(nesting, item)) {
        uint64_t *place = ss_map_put(&nesting->index, item->id);
        nesting->out_of_memory |= !place;
        if (place && !*place)
            *place = ss_nesting_place(nesting, item);
        item->is_indexed = true;
    }
}

void *ss_nesting_look_up_(ss_nesting *nesting, uint32_t stack, uint64_t id)
{
    ss_nested *item = ss_nesting_innermost(nesting, stack);
    for (int tried = 0; item && tried < NEAR_THE_TOP; tried++, item = ss_nesting_outer(nesting, item))
        if (item->id == id)
            return item;
    while (nesting->awaiting_index.count)
        index_stack(nesting, nesting->awaiting_index.items[--nesting->awaiting_index.count]);
    const uint64_t *place = ss_map_get(&nesting->index, id);
    return place ? ss_nesting_at(nesting, (uint32_t)*place) : NULL;
}

/* A damaged record can have one id twice. */
void ss_nesting_unindex_(ss_nesting *nesting, const ss_nested *item)
{
    const uint64_t *place = ss_map_get(&nesting->index, item->id);
    if (place && *place == ss_nesting_place(nesting, item))
        ss_map_remove(&nesting->index, item->id, NULL);
}

void ss_nesting_release(ss_nesting *nesting)
{
    ss_vec_release(&nesting->words);
    ss_vec_release(&nesting->stacks);
    ss_vec_release(&nesting->awaiting_index);
    ss_map_release(&nesting->index);
    *nesting = (ss_nesting){0};
}
