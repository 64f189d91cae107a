/* What no variable leads to: objects that native code holds, and garbage. */
#include "probes/python/collector.h"
#include "probes/python/holders/heap.h"
#include "probes/python/holders/tensors.h"

/* The search of the newest objects measures its cost in references followed. */
enum { COST_OF_OBJECT = 8, NS_PER_REFERENCE = 50, NS_PER_LISTED_OBJECT = 100 };

typedef SS_VEC(PyObject *) object_list;

static int count_reference(PyObject *object, void *references)
{
    uint64_t *count = ss_map_get(references, (uintptr_t)object);
    if (count)
        ++*count;
    return 0;
}

/* Maps each object to the number of references that the other objects have to it. An object whose reference count is
 * higher is also held from outside the list. False when memory runs out. */
static bool count_references(const object_list *objects, ss_map *references)
{
    for (size_t i = 0; i < objects->count; i++)
        if (!ss_map_put(references, (uintptr_t)objects->items[i]))
            return false;
    for (size_t i = 0; i < objects->count; i++)
        Py_TYPE(objects->items[i])->tp_traverse(objects->items[i], count_reference, references);
    return true;
}

/* PyTorch keeps a tensor's or storage's Python object alive while C++ uses it, so its reference count says nothing. */
static bool can_be_root(PyObject *object)
{
    return !ss_is_tensor(object) && !ss_is_storage(object);
}

static void walk_native(ss_heap *heap, const object_list *objects)
{
    ss_map references = {0};
    heap->stopped |= !count_references(objects, &references);
    for (size_t i = 0; i < objects->count && !heap->stopped; i++) {
        PyObject *object = objects->items[i];
        uint64_t known = *ss_map_get(&references, (uintptr_t)object) + 1; /* and the list of all objects */
        if ((uint64_t)Py_REFCNT(object) > known && can_be_root(object))
            ss_heap_add_root(heap, object, (ss_root){SS_ROOT_NATIVE});
    }
    ss_map_release(&references);
    ss_heap_walk(heap);
    ss_heap_walk_postponed(heap);
}

/* The user's own objects go first, because their classes name a cycle best. */
static void walk_garbage(ss_heap *heap, PyObject *const *objects, size_t count, bool are_frozen)
{
    for (int of_libraries = 0; of_libraries <= 1; of_libraries++) {
        for (size_t i = 0; i < count && !heap->stopped; i++)
            if (can_be_root(objects[i]) && ss_is_library_type(Py_TYPE(objects[i])) == of_libraries)
                ss_heap_add_root(heap, objects[i], (ss_root){SS_ROOT_GARBAGE, .is_frozen = are_frozen});
        ss_heap_walk(heap);
        ss_heap_walk_postponed(heap);
    }
}

void ss_heap_search_unreached(ss_heap *heap)
{
    /* Listing the heap cannot be cut short. */
    heap->stopped |= ss_heap_now() + (int64_t)heap->places.count * NS_PER_LISTED_OBJECT > heap->deadline;
    Py_ssize_t first_frozen = 0;
    PyObject *all = heap->stopped ? NULL : ss_collector_objects(&first_frozen);
    PyErr_Clear();
    object_list unreached = {0};
    size_t unfrozen = 0;
    for (Py_ssize_t i = 0; all && i < PyList_GET_SIZE(all); i++) {
        PyObject *object = PyList_GET_ITEM(all, i);
        if (!PyModule_Check(object) && !ss_map_get(&heap->seen, (uintptr_t)object))
            heap->stopped |= !ss_vec_push(&unreached, object);
        unfrozen = i < first_frozen ? unreached.count : unfrozen;
    }
    if (unreached.count) {
        walk_native(heap, &unreached);
        walk_garbage(heap, unreached.items + unfrozen, unreached.count - unfrozen, true);
        walk_garbage(heap, unreached.items, unfrozen, false);
    }
    ss_vec_release(&unreached);
    Py_XDECREF(all);
}

typedef struct recent {
    ss_heap *heap;
    object_list objects;
    object_list alive; /* those whose references have yet to be followed */
    int64_t cost, most_cost;
    bool out_of_memory;
} recent;

static int add_recent(PyObject *object, void *argument)
{
    recent *self = argument;
    int64_t items = ss_count_items(object);
    bool is_wanted = items <= SS_LARGE_CONTAINER && !ss_map_get(&self->heap->seen, (uintptr_t)object);
    self->out_of_memory |= is_wanted && !ss_vec_push(&self->objects, object);
    self->cost += is_wanted ? COST_OF_OBJECT + items : 1;
    return self->cost > self->most_cost;
}

static int find_alive(PyObject *object, void *argument)
{
    recent *self = argument;
    if (ss_map_remove(&self->heap->garbage, (uintptr_t)object, NULL))
        self->out_of_memory |= !ss_vec_push(&self->alive, object);
    return 0;
}

/* Keeps only the garbage: the objects that nothing outside the list leads to. This is right for any list of objects. */
static void keep_garbage(recent *self)
{
    ss_map *garbage = &self->heap->garbage;
    self->out_of_memory |= !count_references(&self->objects, garbage);
    for (size_t i = 0; i < self->objects.count && !self->out_of_memory; i++)
        if ((uint64_t)Py_REFCNT(self->objects.items[i]) > *ss_map_get(garbage, (uintptr_t)self->objects.items[i]))
            find_alive(self->objects.items[i], self);
    while (self->alive.count) {
        PyObject *object = self->alive.items[--self->alive.count];
        Py_TYPE(object)->tp_traverse(object, find_alive, self);
    }
    size_t kept = 0;
    for (size_t i = 0; i < self->objects.count && !self->out_of_memory; i++)
        if (ss_map_get(garbage, (uintptr_t)self->objects.items[i]))
            self->objects.items[kept++] = self->objects.items[i];
    self->objects.count = kept;
}

bool ss_heap_search_recent_garbage(ss_heap *heap, bool frozen, int64_t time_limit)
{
    recent self = {heap, .most_cost = time_limit / NS_PER_REFERENCE};
    ss_collector_visit_newest(frozen, add_recent, &self);
    keep_garbage(&self);
    bool has_garbage = self.objects.count > 0;
    if (has_garbage) {
        ss_heap_resume(heap, time_limit);
        walk_garbage(heap, self.objects.items, self.objects.count, frozen);
    }
    ss_vec_release(&self.objects);
    ss_vec_release(&self.alive);
    return has_garbage;
}
