#include "probes/python/known_objects.h"

#include "base/buffer.h"
#include "base/hash.h"
#include "base/map.h"
#include "probes/python/torch_state.h"

enum { MAX_NESTING = 32, FIRST_SWEEP = 4096 };

static SS_VEC(ss_known_object) objects;
static ss_map object_index;   /* by address and caller, to index + 1 */
static ss_map identity_index; /* to index + 1 */
static int64_t last_identity;
static size_t next_sweep = FIRST_SWEEP;
static size_t expected; /* steps repeat, so objects are mostly wanted in the order in which they were added */

static PyObject *referent(const ss_known_object *known)
{
    return ((PyWeakReference *)known->weak)->wr_object;
}

static PyObject *own_dict(PyObject *module, const char *name)
{
    PyObject *key = PyUnicode_InternFromString(name);
    PyObject *dict = key ? ss_own_attribute(module, key) : NULL;
    Py_XDECREF(key);
    return dict && PyDict_Check(dict) ? dict : NULL;
}

static bool has_parameters(PyObject *module, int nesting)
{
    PyObject *parameters = own_dict(module, "_parameters");
    PyObject *children = own_dict(module, "_modules");
    /* A scripted module keeps its parameters in C++. */
    if (!parameters || !children)
        return true;
    PyObject *value;
    for (Py_ssize_t position = 0; PyDict_Next(parameters, &position, NULL, &value);)
        if (value != Py_None)
            return true;
    for (Py_ssize_t position = 0; nesting < MAX_NESTING && PyDict_Next(children, &position, NULL, &value);)
        if (value != Py_None && has_parameters(value, nesting + 1))
            return true;
    return false;
}

/* Appends ".a.0.b" when `module` lies at most `depth` levels under `parent`. */
static bool append_route(PyObject *parent, PyObject *module, int depth, ss_buffer *path)
{
    PyObject *children = depth ? own_dict(parent, "_modules") : NULL;
    PyObject *name;
    PyObject *child;
    size_t length = path->length;
    for (Py_ssize_t position = 0; children && PyDict_Next(children, &position, &name, &child);) {
        const char *text = (child == module || depth > 1) && PyUnicode_Check(name) ? PyUnicode_AsUTF8(name) : NULL;
        if (!text)
            continue;
        ss_buffer_append(path, ".", 1);
        ss_buffer_append_string(path, text);
        if (child == module || append_route(child, module, depth - 1, path))
            return true;
        path->length = length;
    }
    return false;
}

/* A second live model of one class is "Sequential#2". */
static void append_root_name(PyObject *module, ss_buffer *path)
{
    size_t rivals = 0;
    SS_VEC_EACH (const ss_known_object, known, &objects)
        rivals += known->is_root && Py_IS_TYPE(referent(known), Py_TYPE(module));
    ss_buffer_append_string(path, Py_TYPE(module)->tp_name);
    if (rivals)
        ss_buffer_printf(path, "#%zu", rivals + 1);
}

static char *make_path(PyObject *module, PyObject *caller, int64_t caller_identity)
{
    enum { SHALLOW = 1, DEEP = 4 }; /* containers such as ModuleList are not called themselves */
    const uint64_t *index = ss_map_get(&identity_index, (uint64_t)caller_identity);
    ss_buffer path = {0};
    if (caller && index) {
        ss_buffer_append_string(&path, objects.items[*index - 1].path);
        if (!append_route(caller, module, SHALLOW, &path) && !append_route(caller, module, DEEP, &path))
            ss_buffer_printf(&path, ".%s", Py_TYPE(module)->tp_name);
    } else {
        append_root_name(module, &path);
    }
    char *text = strdup(ss_buffer_text(&path));
    ss_buffer_release(&path);
    return text;
}

static void release(ss_known_object *known)
{
    Py_DECREF(known->weak);
    free(known->path);
}

/* Programs make modules on the fly, as in nn.ReLU()(x), so the dead are cleared out from time to time. */
static void sweep(void)
{
    ss_map old_index = object_index;
    __typeof__(objects) old = objects;
    object_index = (ss_map){0};
    memset(&objects, 0, sizeof objects);
    ss_map_clear(&identity_index);
    size_t position = 0;
    for (const ss_map_entry *entry; (entry = ss_map_next(&old_index, &position));) {
        if (!entry->value)
            continue;
        ss_known_object *known = &old.items[entry->value - 1];
        uint64_t *by_address = referent(known) == Py_None ? NULL : ss_map_put(&object_index, entry->key);
        uint64_t *by_identity = by_address ? ss_map_put(&identity_index, (uint64_t)known->identity) : NULL;
        if (by_identity && ss_vec_push(&objects, *known))
            *by_address = *by_identity = objects.count;
        else
            release(known);
    }
    ss_map_release(&old_index);
    ss_vec_release(&old);
    next_sweep = SS_MAX(2 * objects.count, (size_t)FIRST_SWEEP);
}

static inline ss_known_object *find(uint64_t key, PyObject *object)
{
    if (SS_UNLIKELY(expected >= objects.count || objects.items[expected].key != key)) {
        const uint64_t *index = ss_map_get(&object_index, key);
        if (!index || !*index)
            return NULL;
        expected = *index - 1;
    }
    ss_known_object *known = &objects.items[expected++];
    if (expected + 1 < objects.count) {
        __builtin_prefetch(&((PyWeakReference *)known[1].weak)->wr_object);
        __builtin_prefetch(&known[2]);
    }
    return referent(known) == object ? known : NULL;
}

static ss_known_object *add(uint64_t key, ss_known_object known)
{
    if (objects.count >= next_sweep)
        sweep();
    known.key = key;
    known.identity = ++last_identity;
    uint64_t *index = ss_map_put(&object_index, key);
    if (index && *index) {
        ss_map_remove(&identity_index, (uint64_t)objects.items[*index - 1].identity, NULL);
        release(&objects.items[*index - 1]);
        objects.items[*index - 1] = known;
    } else if (index && ss_vec_push(&objects, known)) {
        *index = objects.count;
    } else {
        release(&known);
        return NULL;
    }
    uint64_t *by_identity = ss_map_put(&identity_index, (uint64_t)known.identity);
    if (by_identity)
        *by_identity = *index;
    return &objects.items[*index - 1];
}

static SS_RARE ss_known_object *add_module(uint64_t key, PyObject *module, PyObject *caller, int64_t caller_identity)
{
    ss_known_object known = {.weak = PyWeakref_NewRef(module, NULL), .is_root = !caller};
    if (known.weak) {
        known.has_parameters = known.is_root && has_parameters(module, 0);
        known.path = make_path(module, caller, caller_identity);
    }
    PyErr_Clear();
    if (known.path)
        return add(key, known);
    Py_XDECREF(known.weak);
    return NULL;
}

SS_HOT ss_known_object *ss_know_module(PyObject *module, PyObject *caller, int64_t caller_identity, bool *is_new)
{
    uint64_t key = ss_hash_pair((uintptr_t)module, (uint64_t)caller_identity);
    ss_known_object *found = find(key, module);
    *is_new = !found;
    return found ? found : add_module(key, module, caller, caller_identity);
}

SS_HOT ss_known_object *ss_know_optimizer(PyObject *optimizer, bool *is_new)
{
    uint64_t key = ss_hash_pair((uintptr_t)optimizer, UINT64_MAX);
    ss_known_object *found = find(key, optimizer);
    *is_new = !found;
    if (found)
        return found;
    PyObject *weak = PyWeakref_NewRef(optimizer, NULL);
    PyErr_Clear();
    return weak ? add(key, (ss_known_object){.weak = weak}) : NULL;
}
