/* collector.h - reads the garbage collector's lists directly. The gc module hides frozen objects, and can only list the
 * whole heap.
 *
 * It needs the GIL, and runs no Python code. On a CPython that frames.h does not know, it finds nothing. */
#ifndef SS_PROBES_PYTHON_COLLECTOR_H
#define SS_PROBES_PYTHON_COLLECTOR_H

#include <Python.h>

#include <stdbool.h>

/* A new list like that of gc.get_objects(), followed by what gc.freeze() has set aside. *first_frozen is where that
 * part begins. NULL, with a Python error set, on failure. */
PyObject *ss_collector_objects(Py_ssize_t *first_frozen);
/* A new list of the instances of a type, newest first: as many as are found in `time_limit` nanoseconds. */
PyObject *ss_collector_instances(PyTypeObject *type, int64_t time_limit);
/* Visits objects from the newest back, until `visit` returns nonzero. With `frozen`, it visits those that gc.freeze()
 * has set aside. `visit` must not create or free an object. Collections reorder objects, so the order is
 * approximate. */
void ss_collector_visit_newest(bool frozen, visitproc visit, void *argument);

#endif
