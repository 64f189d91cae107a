/* methods.h - the functions of stepscope._native. Each file has a table of its own, which module.c adds to the module.
 * python/stepscope/_native.pyi describes them. */
#ifndef SS_PROBES_PYTHON_METHODS_H
#define SS_PROBES_PYTHON_METHODS_H

#include <Python.h>

#include "base/error.h"

/* The argument is a tuple, the only argument, or NULL, as the table's flags say. */
#define SS_METHOD(name, argument) \
    static PyObject *name(PyObject *Py_UNUSED(module), PyObject *argument __attribute__((unused)))

extern PyMethodDef ss_call_methods[], ss_compiler_methods[], ss_device_methods[], ss_holder_methods[],
    ss_intercept_methods[], ss_limit_methods[], ss_observer_methods[], ss_owner_methods[], ss_recording_methods[],
    ss_torch_probe_methods[], ss_trimming_methods[], ss_watch_methods[];

/* None, or NULL with a RuntimeError set. */
PyObject *ss_python_result(ss_status status, const ss_error *err);
/* An "O&" converter from str to UTF-8 bytes. It accepts lone surrogates too. */
int ss_python_to_bytes(PyObject *text, void *bytes);

#endif
