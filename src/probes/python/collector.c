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
static bool append_ring(PyObject *list, PyTypeObject *type, size_t count)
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
        fits = !PyObject_TypeCheck(ring.items[i], type) || PyList_Append(list, ring.items[i]) == 0;
    ss_vec_release(&ring);
    return fits;
}

static PyObject *call_collector(const char *function)
{
    PyObject *collector = PyDict_GetItemString(PyImport_GetModuleDict(), "gc"); /* an import would run Python code */
    if (!collector)
        return PyErr_Format(PyExc_RuntimeError, "the gc module has not been imported");
    return PyObject_CallMethod(collector, function, NULL);
}

static bool append_frozen(PyObject *list, PyTypeObject *type)
{
    PyObject *answer = call_collector("get_freeze_count");
    Py_ssize_t count = answer ? PyLong_AsSsize_t(answer) : -1;
    Py_XDECREF(answer);
    if (count > 0 && !append_ring(list, type, (size_t)count) && !PyErr_Occurred())
        PyErr_NoMemory();
    return !PyErr_Occurred();
}

PyObject *ss_collector_objects(Py_ssize_t *first_frozen)
{
    PyObject *all = call_collector("get_objects");
    *first_frozen = all ? PyList_Size(all) : -1;
    if (*first_frozen < 0 || !append_frozen(all, &PyBaseObject_Type))
        Py_CLEAR(all);
    return all;
}

PyObject *ss_collector_instances(PyTypeObject *type)
{
    /* While the witness is not frozen itself, nothing else has been since the type was found absent there. */
    static PyObject *witness;
    static const PyTypeObject *absent;
    bool is_still_absent = false;
    PyObject *all = call_collector("get_objects");
    PyObject *instances = all && PyList_Size(all) >= 0 ? PyList_New(0) : NULL;
    for (Py_ssize_t i = 0; instances && i < PyList_GET_SIZE(all); i++) {
        PyObject *each = PyList_GET_ITEM(all, i);
        is_still_absent |= each == witness && type == absent;
        if (PyObject_TypeCheck(each, type) && PyList_Append(instances, each) != 0)
            Py_CLEAR(instances);
    }
    Py_XDECREF(all);
    if (!instances || is_still_absent)
        return instances;
    Py_ssize_t unfrozen = PyList_GET_SIZE(instances);
    Py_XSETREF(witness, PyList_New(0));
    if (!witness || !append_frozen(instances, type))
        Py_CLEAR(instances);
    absent = instances && PyList_GET_SIZE(instances) == unfrozen ? type : NULL;
    return instances;
}
