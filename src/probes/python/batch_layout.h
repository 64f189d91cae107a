/* batch_layout.h - counts the samples in a batch. They are its first dimension, unless the model takes sequences first.
 * Everything here needs the GIL. */
#ifndef SS_PROBES_PYTHON_BATCH_LAYOUT_H
#define SS_PROBES_PYTHON_BATCH_LAYOUT_H

#include <Python.h>

#include "steps/slice.h"

ss_batch_size ss_measure_fetched(PyObject *batch);
/* The arguments of a top-level module. */
ss_batch_size ss_measure_forwarded(PyObject *const *arguments, size_t count, bool module_is_new);
/* Call it at a module's first call, at any depth. */
void ss_learn_batch_layout(PyObject *module, PyObject *const *arguments, size_t count);

#endif
