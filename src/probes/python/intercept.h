/* intercept.h - sees calls of a function through its vectorcall slot.
 *
 * The function stays the same object with the same code, and no frame is added. So torch.compile, tracebacks, inspect,
 * pickle and copy cannot tell. Hooks would not do: a global module hook breaks a compiled model's graph, and an
 * optimizer hook misses the updates that GradScaler skips. Everything here needs the GIL. */
#ifndef SS_PROBES_PYTHON_INTERCEPT_H
#define SS_PROBES_PYTHON_INTERCEPT_H

#include <Python.h>

#include <stdbool.h>

/* CPython's own vectorcall for a Python function. An interceptor passes the call on to it. */
extern vectorcallfunc ss_run_function;

/* Intercepts a Python function, unless another tool has taken its slot. CPython 3.11 skips the slot for calls from
 * Python without *args; set `is_called_directly` to see those too. False with an error set. */
bool ss_intercept(PyObject *function, vectorcallfunc interceptor, bool is_called_directly);

#endif
