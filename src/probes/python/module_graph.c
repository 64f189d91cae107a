#include "probes/python/module_graph.h"

#include "base/map.h"
#include "base/vec.h"
#include "probes/python/torch_state.h"
#include "record/os/usage.h"

enum {
    DEEPEST_ROUTE = 4, /* containers such as ModuleList are not called themselves */
    FEWEST_KEPT = 16,  /* descendants; fewer are walked again */
    MOST_CREDIT = 1 << 20,
    CREDIT_PER_QUESTION = 256
};

typedef struct node {
    PyObject *module; /* borrowed, and valid only during the walk */
    PyObject *name;   /* in its parent */
    size_t parent;
} node;

struct ss_descendants {
    SS_VEC(node) nodes; /* breadth first, from the module itself */
    ss_map by_address;
    size_t expanded; /* nodes whose children are in */
    size_t counted_bytes;
    bool is_whole; /* down to DEEPEST_ROUTE */
};

static int64_t credit = MOST_CREDIT; /* in children looked at */

static PyObject *own_table(PyObject *module, bool of_children)
{
    static PyObject *names[2];
    if (!names[of_children])
        names[of_children] = PyUnicode_InternFromString(of_children ? "_modules" : "_parameters");
    PyObject *table = names[of_children] ? ss_own_attribute(module, names[of_children]) : NULL;
    return table && PyDict_Check(table) ? table : NULL;
}

static bool add_node(ss_descendants *self, node added)
{
    if (ss_map_get(&self->by_address, (uintptr_t)added.module))
        return true;
    uint64_t *index = ss_vec_reserve(&self->nodes, self->nodes.count + 1)
                          ? ss_map_put(&self->by_address, (uintptr_t)added.module)
                          : NULL;
    if (!index)
        return false;
    *index = self->nodes.count;
    Py_XINCREF(added.name);
    self->nodes.items[self->nodes.count++] = added;
    return true;
}

static ss_descendants *begin_walk(PyObject *module)
{
    ss_descendants *self = calloc(1, sizeof *self);
    if (self && add_node(self, (node){module}))
        return self;
    ss_descendants_destroy(self);
    return NULL;
}

/* Adds the next node's children. False when credit or memory has run out. */
static bool expand(ss_descendants *self)
{
    size_t parent = self->expanded++;
    PyObject *children = own_table(self->nodes.items[parent].module, true);
    PyObject *name;
    PyObject *child;
    for (Py_ssize_t position = 0; children && PyDict_Next(children, &position, &name, &child); credit--)
        if (credit <= 0 ||
            (child != Py_None && PyUnicode_CheckExact(name) && !add_node(self, (node){child, name, parent})))
            return false;
    return true;
}

static bool has_own_parameters(PyObject *module)
{
    PyObject *parameters = own_table(module, false);
    if (!parameters || !own_table(module, true))
        return true; /* a scripted module keeps them in C++ */
    PyObject *value;
    for (Py_ssize_t position = 0; PyDict_Next(parameters, &position, NULL, &value);)
        if (value != Py_None)
            return true;
    return false;
}

bool ss_module_has_parameters(PyObject *module)
{
    credit = SS_MIN(credit + CREDIT_PER_QUESTION, MOST_CREDIT);
    ss_descendants *walk = begin_walk(module);
    bool found = false;
    bool may_expand = true;
    for (size_t i = 0; walk && i < walk->nodes.count && !found; i++) {
        found = has_own_parameters(walk->nodes.items[i].module);
        may_expand = may_expand && !found && expand(walk);
    }
    ss_descendants_destroy(walk);
    return found;
}

/* Walks to the end of the level that has `module`, since its neighbours are likely to be asked for next. */
static ss_descendants *walk_to(PyObject *parent, const PyObject *module)
{
    ss_descendants *self = begin_walk(parent);
    if (!self)
        return NULL;
    int depth = 0;
    for (bool goes_on = true; goes_on && depth < DEEPEST_ROUTE && !ss_map_get(&self->by_address, (uintptr_t)module);
         depth += goes_on)
        for (size_t end = self->nodes.count; goes_on && self->expanded < end;)
            goes_on = expand(self);
    self->is_whole = depth == DEEPEST_ROUTE;
    self->counted_bytes = self->nodes.count * sizeof(node) + self->by_address.capacity * sizeof(ss_map_entry);
    ss_count_own_memory((int64_t)self->counted_bytes);
    return self;
}

/* Appends the names that lead to a node. Returns the module that they lead to now, since the graph may have changed. */
static PyObject *retrace(const ss_descendants *self, PyObject *top, size_t index, ss_buffer *path)
{
    if (!index)
        return top;
    const node *own = &self->nodes.items[index];
    PyObject *parent = retrace(self, top, own->parent, path);
    PyObject *children = parent ? own_table(parent, true) : NULL;
    const char *name = children ? PyUnicode_AsUTF8(own->name) : NULL;
    if (!name)
        return NULL;
    ss_buffer_append(path, ".", 1);
    ss_buffer_append_string(path, name);
    return PyDict_GetItem(children, own->name);
}

static bool append_known_route(const ss_descendants *self, PyObject *parent, PyObject *module, ss_buffer *path)
{
    const uint64_t *index = self ? ss_map_get(&self->by_address, (uintptr_t)module) : NULL;
    size_t length = path->length;
    if (index && *index && *index < self->nodes.count && retrace(self, parent, *index, path) == module)
        return true;
    path->length = length;
    return false;
}

bool ss_append_route(PyObject *parent, PyObject *module, ss_descendants **known, ss_buffer *path)
{
    credit = SS_MIN(credit + CREDIT_PER_QUESTION, MOST_CREDIT);
    if (append_known_route(*known, parent, module, path))
        return true;
    /* The module is not in the known graph. Usually it was made on the fly, so walk again only if there is credit to
     * spare. */
    if (*known && (*known)->is_whole && credit < MOST_CREDIT / 2)
        return false;
    ss_descendants_destroy(*known);
    *known = walk_to(parent, module);
    bool found = append_known_route(*known, parent, module, path);
    if (*known && (*known)->nodes.count < FEWEST_KEPT) {
        ss_descendants_destroy(*known);
        *known = NULL;
    }
    return found;
}

void ss_descendants_destroy(ss_descendants *descendants)
{
    if (!descendants)
        return;
    ss_count_own_memory(-(int64_t)descendants->counted_bytes);
    SS_VEC_EACH (node, each, &descendants->nodes)
        Py_XDECREF(each->name);
    ss_vec_release(&descendants->nodes);
    ss_map_release(&descendants->by_address);
    free(descendants);
}
