#include "probes/python/known_objects.h"

#include "base/hash.h"
#include "base/map.h"
#include "record/os/usage.h"

enum {
    FIRST_SWEEP = 1024,
    MOST_NUMBERED = 256, /* live top-level modules of one class; any more share a name */
    MOST_CHAINS = 128,   /* chains of callers that end in the same call; recursion would add them for ever */
    LINEAGE_SHIFT = 38,  /* leaves what four bytes of the step log hold */
    BYTES_PER_OBJECT = sizeof(ss_known_object) + sizeof(PyWeakReference) + 4 * sizeof(ss_map_entry) + 32
};

static SS_VEC(ss_known_object) objects; /* by identity, so a caller comes before those that it called */
static ss_map object_index;             /* `key` and `number_key` to index + 1 */
static int64_t last_identity;
static size_t next_sweep = FIRST_SWEEP;
static size_t expected; /* steps repeat, so objects are mostly wanted in the order in which they were added */

static PyObject *referent(const ss_known_object *known)
{
    return ((PyWeakReference *)known->weak)->wr_object;
}

static int by_identity(const void *identity, const void *known)
{
    return SS_COMPARE(*(const int64_t *)identity, ((const ss_known_object *)known)->identity);
}

static ss_known_object *with_identity(int64_t identity)
{
    return identity ? bsearch(&identity, objects.items, objects.count, sizeof *objects.items, by_identity) : NULL;
}

static ss_known_object *with_key(uint64_t key)
{
    const uint64_t *index = ss_map_get(&object_index, key);
    return index ? &objects.items[*index - 1] : NULL;
}

/* Whether the object and all its callers are alive. */
static bool is_alive(const ss_known_object *known)
{
    while (known && referent(known) != Py_None && known->caller)
        known = with_identity(known->caller);
    return known && referent(known) != Py_None;
}

static int64_t bytes_of(const ss_known_object *known)
{
    return BYTES_PER_OBJECT + (known->path ? (int64_t)strlen(known->path) : 0);
}

static void release(ss_known_object *known)
{
    ss_count_own_memory(-bytes_of(known));
    Py_DECREF(known->weak);
    free(known->path);
    ss_descendants_destroy(known->descendants);
}

/* `objects` must have room. If the index cannot grow, the object is treated as new the next time it is met. */
static ss_known_object *append(ss_known_object known)
{
    objects.items[objects.count++] = known;
    const uint64_t keys[] = {known.key, known.number_key};
    for (size_t i = 0; i < SS_COUNT(keys); i++) {
        uint64_t *index = keys[i] ? ss_map_put(&object_index, keys[i]) : NULL;
        if (index)
            *index = objects.count;
    }
    return ss_vec_last(&objects);
}

/* Removes dead modules, and the entries of the modules that they called. Programs make modules on the fly, as in
 * nn.ReLU()(x) and layers[:5](x). */
static void sweep(void)
{
    size_t count = objects.count;
    objects.count = 0;
    ss_map_clear(&object_index);
    for (size_t i = 0; i < count; i++) {
        ss_known_object known = objects.items[i];
        if (referent(&known) != Py_None && (!known.caller || with_identity(known.caller)))
            append(known);
        else
            release(&known);
    }
    next_sweep = SS_MAX(2 * objects.count, (size_t)FIRST_SWEEP);
}

static ss_known_object *add(ss_known_object known)
{
    known.identity = ++last_identity;
    ss_count_own_memory(bytes_of(&known));
    if (objects.count >= next_sweep)
        sweep();
    if (ss_vec_reserve(&objects, objects.count + 1))
        return append(known);
    release(&known);
    return NULL;
}

/* A second live model of one class is "Sequential#2". */
static void describe_top_module(PyObject *module, ss_known_object *known, ss_buffer *path)
{
    known->has_parameters = ss_module_has_parameters(module);
    for (uint32_t number = 1; !known->number && number <= MOST_NUMBERED; number++) {
        uint64_t key = ss_hash_pair((uintptr_t)Py_TYPE(module), number);
        if (!is_alive(with_key(key))) {
            known->number = number;
            known->number_key = key;
        }
    }
    known->lineage = (int64_t)(ss_hash_pair((uintptr_t)Py_TYPE(module), known->number) >> LINEAGE_SHIFT) + 1;
    ss_buffer_append_string(path, Py_TYPE(module)->tp_name);
    if (!known->number)
        ss_buffer_append_string(path, "#*");
    else if (known->number > 1)
        ss_buffer_printf(path, "#%u", known->number);
}

static void describe_inner_module(PyObject *module, ss_known_object *caller, ss_buffer *path)
{
    ss_buffer_append_string(path, caller->path);
    if (!ss_append_route(referent(caller), module, &caller->descendants, path))
        ss_buffer_printf(path, ".%s", Py_TYPE(module)->tp_name);
}

/* Takes the weak reference in `known`. */
static ss_known_object *add_module(PyObject *module, ss_known_object known, bool *is_new)
{
    ss_known_object *caller = with_identity(known.caller);
    ss_buffer path = {0};
    if (!caller) {
        describe_top_module(module, &known, &path);
    } else {
        known.number_key = ss_hash_pair(~(uintptr_t)module, (uintptr_t)referent(caller));
        ss_known_object *latest = with_key(known.number_key);
        known.number = is_alive(latest) ? latest->number + 1 : 1;
        if (known.number > MOST_CHAINS) {
            *is_new = false;
            Py_DECREF(known.weak);
            return latest;
        }
        describe_inner_module(module, caller, &path);
    }
    known.path = strdup(ss_buffer_text(&path));
    ss_buffer_release(&path);
    if (known.path)
        return add(known);
    Py_DECREF(known.weak);
    return NULL;
}

static ss_known_object *add_optimizer(PyObject *optimizer, ss_known_object known)
{
    const char *kind = Py_TYPE(optimizer)->tp_name; /* by name, since the class too may be made in each step */
    known.number_key = ss_hash_pair(ss_hash_bytes(kind, strlen(kind)), 0);
    const ss_known_object *latest = with_key(known.number_key);
    known.lineage = latest && !is_alive(latest) ? latest->lineage : last_identity + 1;
    return add(known);
}

static SS_RARE ss_known_object *meet(PyObject *object, bool is_module, ss_known_object known, bool *is_new)
{
    int collector_was_on = PyGC_Disable(); /* a finalizer could change the modules, or call one */
    known.weak = PyWeakref_NewRef(object, NULL);
    *is_new = true;
    ss_known_object *added = !known.weak ? NULL
                             : is_module ? add_module(object, known, is_new)
                                         : add_optimizer(object, known);
    PyErr_Clear();
    if (collector_was_on)
        PyGC_Enable();
    return added;
}

static inline ss_known_object *find(uint64_t key, PyObject *object)
{
    if (SS_UNLIKELY(expected >= objects.count || objects.items[expected].key != key ||
                    referent(&objects.items[expected]) != object)) {
        const ss_known_object *found = with_key(key);
        if (!found || referent(found) != object)
            return NULL;
        expected = (size_t)(found - objects.items);
    }
    ss_known_object *known = &objects.items[expected++];
    if (expected + 1 < objects.count) {
        __builtin_prefetch(&((PyWeakReference *)known[1].weak)->wr_object);
        __builtin_prefetch(&known[2]);
    }
    return known;
}

SS_HOT ss_known_object *ss_know_module(PyObject *module, int64_t caller, bool *is_new)
{
    uint64_t key = ss_hash_pair((uintptr_t)module, (uint64_t)caller);
    ss_known_object *found = find(key, module);
    *is_new = false;
    return found ? found : meet(module, true, (ss_known_object){.key = key, .caller = caller}, is_new);
}

SS_HOT ss_known_object *ss_know_optimizer(PyObject *optimizer, bool *is_new)
{
    uint64_t key = ss_hash_pair((uintptr_t)optimizer, UINT64_MAX);
    ss_known_object *found = find(key, optimizer);
    *is_new = false;
    return found ? found : meet(optimizer, false, (ss_known_object){.key = key}, is_new);
}
