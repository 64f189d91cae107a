/* collector.h - reads the garbage collector's lists, for what the gc module cannot tell, or only by listing the heap.
 *
 * Needs the GIL, and runs no Python code. On a CPython that frames.h does not know, it finds nothing. */
#ifndef SS_PROBES_PYTHON_COLLECTOR_H
#define SS_PROBES_PYTHON_COLLECTOR_H

#include <Python.h>

#include <stdbool.h>

/* A new list like that of gc.get_objects(), followed by what gc.freeze() has set aside. *first_frozen is where that
 * part begins. NULL, with a Python error set, on failure. */
PyObject *ss_collector_objects(Py_ssize_t *first_frozen);
/* A new list of the instances of a type, newest first: as many as are found in `time_limit` nanoseconds. */
PyObject *ss_collector_instances(PyTypeObject *type, int64_t time_limit);
/* From the newest object back, or the newest that gc.freeze() has set aside, until `visit` returns other than 0. It
 * must neither make nor free an object. A collection shuffles those that it examines, so the order is only roughly that
 * of their making. */
void ss_collector_visit_newest(bool frozen, visitproc visit, void *argument);

#endif
