#include "probes/python/collector.h"

#include "base/vec.h"
#include "probes/python/frames.h"

/* Each tracked object has a link just before it, in a ring with its generation's head. The heads of the three
 * generations stand side by side, and that of the frozen objects soon after. */
typedef struct gc_link {
    uintptr_t next, previous; /* the two low bits are flags */
} gc_link;

typedef struct generation {
    gc_link head;
    int threshold, count;
} generation;

enum { GENERATIONS = 3, SPAN_OF_HEADS = 5 * sizeof(generation) };

static const gc_link *follow(uintptr_t pointer)
{
    return (const gc_link *)(pointer & ~(uintptr_t)3);
}

static const gc_link *link_of(const PyObject *object)
{
    return (const gc_link *)object - 1;
}

static PyObject *object_of(const gc_link *link)
{
    return (PyObject *)(link + 1);
}

/* A new object is the last in the youngest ring. NULL when the layout is not known. */
static const generation *find_generations(void)
{
    PyObject *newest = SS_KNOWS_FRAMES ? PyList_New(0) : NULL;
    PyErr_Clear();
    const generation *youngest = newest ? (const generation *)follow(link_of(newest)->next) : NULL;
    Py_XDECREF(newest);
    return youngest;
}

void ss_collector_visit_newest(visitproc visit, void *argument)
{
    const generation *generations = find_generations();
    for (int age = 0; generations && age < GENERATIONS; age++) {
        const gc_link *head = &generations[age].head;
        for (const gc_link *link = follow(head->previous); link != head; link = follow(link->previous))
            if (visit(object_of(link), argument))
                return;
    }
}

/* sys.modules is older than any call of gc.freeze(), so its ring is the frozen one if it has that one's length. */
static bool append_frozen(PyObject *list, size_t count)
{
    uintptr_t heads = (uintptr_t)find_generations();
    if (!heads || !PyObject_GC_IsTracked(PyImport_GetModuleDict()))
        return true;
    SS_VEC(PyObject *) ring = {0};
    const gc_link *start = link_of(PyImport_GetModuleDict());
    const gc_link *link = start;
    size_t length = 0;
    bool fits = ss_vec_reserve(&ring, count + 1);
    while (fits && length <= count && (!length || link != start)) {
        if ((uintptr_t)link - heads >= SPAN_OF_HEADS)
            ring.items[ring.count++] = object_of(link);
        link = follow(link->next);
        length++;
    }
    bool is_frozen = link == start && length == count + 1 && ring.count == count;
    for (size_t i = 0; fits && is_frozen && i < count; i++)
        fits = PyList_Append(list, ring.items[i]) == 0;
    ss_vec_release(&ring);
    return fits;
}

PyObject *ss_collector_objects(Py_ssize_t *first_frozen)
{
    PyObject *collector = PyDict_GetItemString(PyImport_GetModuleDict(), "gc"); /* an import would run Python code */
    if (!collector)
        return PyErr_Format(PyExc_RuntimeError, "the gc module has not been imported");
    PyObject *frozen = PyObject_CallMethod(collector, "get_freeze_count", NULL);
    Py_ssize_t frozen_count = frozen ? PyLong_AsSsize_t(frozen) : -1;
    Py_XDECREF(frozen);
    PyObject *all = frozen_count >= 0 ? PyObject_CallMethod(collector, "get_objects", NULL) : NULL;
    *first_frozen = all ? PyList_Size(all) : -1;
    if (*first_frozen >= 0 && (!frozen_count || append_frozen(all, (size_t)frozen_count)))
        return all;
    Py_XDECREF(all);
    return PyErr_Occurred() ? NULL : PyErr_NoMemory();
}
