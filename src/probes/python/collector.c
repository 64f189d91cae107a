#include "probes/python/collector.h"

#include "base/system_time.h"
#include "probes/python/frames.h"

/* Each tracked object is preceded by a link, which puts it in a ring with its generation's head. The three generations'
 * heads are adjacent in memory, and the frozen objects' head follows them. */
typedef struct gc_link {
    uintptr_t next, previous; /* the two low bits are flags */
} gc_link;

typedef struct generation {
    gc_link head;
    int threshold, count;
} generation;

enum { GENERATIONS = 3 };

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

/* Some versions keep a pointer to the youngest generation in between. */
static const generation *find_frozen(const generation *generations)
{
    const uintptr_t *after = (const uintptr_t *)(generations + GENERATIONS);
    return (const generation *)(after + (*after == (uintptr_t)generations));
}

void ss_collector_visit_newest(bool frozen, visitproc visit, void *argument)
{
    const generation *generations = find_generations();
    const generation *first = generations && frozen ? find_frozen(generations) : generations;
    for (int age = 0; first && age < (frozen ? 1 : GENERATIONS); age++) {
        const gc_link *head = &first[age].head;
        for (const gc_link *link = follow(head->previous); link != head; link = follow(link->previous))
            if (visit(object_of(link), argument))
                return;
    }
}

typedef struct gathering {
    PyTypeObject *type;
    PyObject *instances;
    int64_t deadline; /* in the thread's processor time */
    size_t visits;
    bool is_cut_short;
} gathering;

static int gather_instance(PyObject *object, void *argument)
{
    enum { VISITS_PER_CLOCK_READING = 4096 };
    gathering *self = argument;
    bool is_wanted = object != self->instances && PyObject_TypeCheck(object, self->type);
    self->is_cut_short =
        (is_wanted && PyList_Append(self->instances, object) != 0) ||
        (++self->visits % VISITS_PER_CLOCK_READING == 0 && ss_system_time(CLOCK_THREAD_CPUTIME_ID) > self->deadline);
    return self->is_cut_short;
}

PyObject *ss_collector_objects(Py_ssize_t *first_frozen)
{
    PyObject *collector = PyDict_GetItemString(PyImport_GetModuleDict(), "gc"); /* an import would run Python code */
    PyObject *all = PyObject_CallMethod(collector, "get_objects", NULL);
    *first_frozen = all ? PyList_Size(all) : -1;
    if (*first_frozen >= 0)
        ss_collector_visit_newest(true, gather_instance, &(gathering){&PyBaseObject_Type, all, INT64_MAX});
    if (PyErr_Occurred())
        Py_CLEAR(all);
    return all;
}

PyObject *ss_collector_instances(PyTypeObject *type, int64_t time_limit)
{
    gathering self = {type, PyList_New(0), ss_system_time(CLOCK_THREAD_CPUTIME_ID) + time_limit};
    for (int frozen = 0; self.instances && frozen <= 1 && !self.is_cut_short; frozen++)
        ss_collector_visit_newest(frozen, gather_instance, &self);
    if (PyErr_Occurred())
        Py_CLEAR(self.instances);
    return self.instances;
}
