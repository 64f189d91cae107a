/* calls.h - learns the raw facts of training from calls to PyTorch's own Python functions.
 *
 * They are intercepted (intercept.h), since a module hook would cost a compiled model its graph. */
#ifndef SS_PROBES_PYTHON_CALLS_H
#define SS_PROBES_PYTHON_CALLS_H

#include <Python.h>

extern PyMethodDef ss_call_methods[];

#endif
