#include "probes/python/holders/choice.h"

#include "base/search.h"
#include "probes/python/holders/limits.h"

enum { FEWEST_COPIES = 3, HIGHEST_CLIMB = 8 };

/* Of births. */
typedef struct span {
    int64_t oldest, newest;
} span;

/* What a place leads to. */
typedef struct tally {
    uint32_t place;
    span births;
    int64_t hits; /* on the tensor itself, or in its graph */
    int64_t branches, weight;
    bool is_outer; /* something within it is long-lived */
} tally;

typedef struct tallying {
    const ss_heap *heap;
    SS_VEC(tally) tallies;
    ss_map index; /* place to its tally, from 1 */
    int64_t blocks;
    span births;
    bool out_of_memory;
} tallying;

static tally *find(const tallying *self, uint32_t place)
{
    const uint64_t *slot = ss_map_get(&self->index, place);
    return slot && *slot ? &self->tallies.items[*slot - 1] : NULL;
}

static tally *find_or_add(tallying *self, uint32_t place)
{
    tally *found = ss_vec_keyed(&self->tallies, &self->index, place, (tally){place, {INT64_MAX, 0}});
    self->out_of_memory |= !found;
    return found;
}

static span join(span a, span b)
{
    return (span){SS_MIN(a.oldest, b.oldest), SS_MAX(a.newest, b.newest)};
}

static void count_hits(tallying *self, const ss_target *target)
{
    SS_VEC_EACH (const ss_hit, hit, &target->hits) {
        tally *own = find_or_add(self, ss_outer_place(self->heap, hit->place));
        if (!own)
            return;
        own->hits++;
        own->weight += hit->weight;
        own->births = join(own->births, (span){hit->birth, hit->birth});
        self->births = join(self->births, own->births);
        self->blocks += hit->is_first;
    }
}

static void add_branch(tally *parent, tally child, bool is_new)
{
    parent->branches += is_new;
    parent->weight += child.weight;
    parent->births = join(parent->births, child.births);
}

/* The newest item of a leaking list is often reached first through a variable of its own. */
static void count_shared_item(tallying *self, ss_shared_item shared)
{
    const tally *found = find(self, shared.item);
    if (!found)
        return;
    tally item = *found;
    bool is_new_branch = true;
    uint32_t place = shared.container;
    for (int height = 0; place && place != shared.item && height < HIGHEST_CLIMB; height++) {
        bool was_counted = find(self, place);
        tally *above = find_or_add(self, place);
        if (above)
            add_branch(above, item, is_new_branch);
        is_new_branch = !was_counted;
        place = self->heap->places.items[place].parent;
    }
}

static int children_first(const void *left, const void *right)
{
    return SS_COMPARE(((const tally *)right)->place, ((const tally *)left)->place);
}

static void count_branches(tallying *self)
{
    const ss_place *places = self->heap->places.items;
    for (size_t i = 0; i < self->tallies.count; i++)
        if (places[self->tallies.items[i].place].parent)
            find_or_add(self, places[self->tallies.items[i].place].parent);
    if (self->out_of_memory)
        return;
    ss_vec_sort(&self->tallies, children_first);
    for (size_t i = 0; i < self->tallies.count; i++)
        *ss_map_get(&self->index, self->tallies.items[i].place) = i + 1;
    SS_VEC_EACH (const tally, child, &self->tallies)
        if (places[child->place].parent)
            add_branch(find(self, places[child->place].parent), *child, true);
    SS_VEC_EACH (const ss_shared_item, shared, &self->heap->shared_items)
        count_shared_item(self, *shared);
}

/* Two containers with as many items may be an original and its copy. Prefer one that has a limit, since that explains
 * both. Otherwise prefer the older one, and then the one farther from a variable. */
static bool is_better(const tallying *self, const tally *one, const tally *other)
{
    PyObject *object = self->heap->places.items[one->place].object;
    PyObject *other_object = self->heap->places.items[other->place].object;
    bool has_limit = ss_own_limit(object);
    if (has_limit != (ss_own_limit(other_object) != 0))
        return has_limit;
    if (one->branches >= FEWEST_COPIES &&
        ss_heap_is_old(self->heap, object) != ss_heap_is_old(self->heap, other_object))
        return ss_heap_is_old(self->heap, object);
    return one->weight != other->weight ? one->weight > other->weight : one->place > other->place;
}

/* A container that grows has blocks from both early and late in the run. One step's list of tensors does not, and nor
 * do one epoch's outputs. */
static bool is_long_lived(const tallying *self, const tally *container)
{
    int64_t range = self->births.newest - self->births.oldest;
    return container->births.oldest - self->births.oldest <= range / 3 &&
           container->births.newest - container->births.oldest >= range / 20 * 9;
}

/* Chooses among the containers that have the most branches, or one fewer. */
static const tally *best_container(const tallying *self, bool only_long_lived)
{
    int64_t most = 0;
    SS_VEC_EACH (const tally, each, &self->tallies)
        most = !only_long_lived || is_long_lived(self, each) ? SS_MAX(most, each->branches) : most;
    const tally *best = NULL;
    SS_VEC_EACH (const tally, each, &self->tallies)
        if (each->branches >= SS_MAX(most - 1, 2) && (!only_long_lived || is_long_lived(self, each)) &&
            (!best || is_better(self, each, best)))
            best = each;
    return best;
}

static int64_t size_of(const tally *tensor, bool by_weight)
{
    return by_weight && tensor->hits ? tensor->weight : tensor->hits;
}

static const tally *best_tensor(const tallying *self, bool by_weight)
{
    const tally *best = self->tallies.items;
    SS_VEC_EACH (const tally, each, &self->tallies) {
        int order = SS_COMPARE(size_of(each, by_weight), size_of(best, by_weight));
        best = order > 0 || (!order && each->place < best->place) ? each : best;
    }
    return best;
}

/* Finds the most common kind of root. Roots are of one kind if they are the same variable of the same function.
 * Nameless roots are of one kind if they have the same type. */
static ss_choice most_copied_root(const tallying *self)
{
    ss_map kinds = {0};
    ss_choice best = {0};
    SS_VEC_EACH (const tally, each, &self->tallies) {
        const ss_place *place = &self->heap->places.items[each->place];
        const ss_root *root = place->parent ? NULL : ss_heap_root_at(self->heap, each->place);
        if (!root)
            continue;
        uintptr_t name = root->name ? (uintptr_t)root->name : (uintptr_t)Py_TYPE(place->object);
        uint64_t *copies = ss_map_put(&kinds, ss_hash_pair(name, (uintptr_t)root->scope));
        if (copies && (int64_t)++ * copies > best.copies)
            best = (ss_choice){each->place, .copies = (int64_t)*copies};
    }
    ss_map_release(&kinds);
    return best;
}

static ss_choice decide(const tallying *self, const ss_target *target)
{
    const tally *tensor = best_tensor(self, target->swells);
    const tally *container = best_container(self, true);
    ss_choice roots = most_copied_root(self);
    if (target->swells ? 2 * tensor->weight > target->found : 2 * tensor->hits > self->blocks)
        return (ss_choice){tensor->place};
    if (roots.copies >= FEWEST_COPIES && (!container || roots.copies > container->branches))
        return roots;
    container = container ? container : best_container(self, false);
    return container ? (ss_choice){container->place, container->branches} : (ss_choice){tensor->place};
}

static ss_choice find_rival(const tallying *self, const ss_target *target, uint32_t bounded)
{
    ss_choice best = {0};
    SS_VEC_EACH (const tally, each, &self->tallies) {
        const ss_place *place = &self->heap->places.items[each->place];
        if (!is_long_lived(self, each))
            continue;
        if (place->parent)
            find(self, place->parent)->is_outer = true; /* children come first */
        if (each->is_outer || each->place == bounded || each->branches < 2 || ss_own_limit(place->object))
            continue;
        bool is_known = target->rival->has_grown && target->rival->address == (uintptr_t)place->object;
        if ((is_known || ss_heap_is_old(self->heap, place->object)) && each->branches > best.branches)
            best = (ss_choice){each->place, each->branches, .weight = SS_MIN(each->weight, target->bytes)};
    }
    return best;
}

/* Chooses the holder. If `bounded` is not 0, it chooses a rival to that container instead. */
static ss_choice choose(const ss_heap *heap, const ss_target *target, uint32_t bounded)
{
    tallying self = {heap, .births = {INT64_MAX, 0}};
    count_hits(&self, target);
    count_branches(&self);
    ss_choice choice = {0};
    if (self.tallies.count && !self.out_of_memory)
        choice = bounded ? find_rival(&self, target, bounded) : decide(&self, target);
    ss_vec_release(&self.tallies);
    ss_map_release(&self.index);
    return choice;
}

ss_choice ss_choose_holder(const ss_heap *heap, const ss_target *target)
{
    return choose(heap, target, 0);
}

ss_choice ss_choose_rival(const ss_heap *heap, const ss_target *target, uint32_t bounded)
{
    return choose(heap, target, bounded);
}
