/* torch_state.h - reads PyTorch's state and tensors from C, with no compiler and without running the user's code.
 * Everything here needs the GIL. */
#ifndef SS_PROBES_PYTHON_TORCH_STATE_H
#define SS_PROBES_PYTHON_TORCH_STATE_H

#include <Python.h>

#include <stdbool.h>

/* Once torch is imported. False, with a Python error set, on failure. */
bool ss_torch_bind(PyObject *torch);
bool ss_torch_grad_is_enabled(void);

/* Describes nested tuples, lists and dicts of tensors: the first tensor's leading sizes, and the bytes of all of
 * them. */
typedef struct ss_torch_batch {
    int64_t dimensions, first, second;
    int64_t bytes;
} ss_torch_batch;

ss_torch_batch ss_torch_measure_batch(PyObject *const *values, size_t count);

/* Between these two, Python code of ours is hidden from torch.compile, __torch_function__ modes and profilers. */
typedef struct ss_torch_hidden {
    PyObject *compiler;
    int torch_function;
    bool record_function;
} ss_torch_hidden;

ss_torch_hidden ss_torch_hide(void);
void ss_torch_reveal(ss_torch_hidden hidden);

/* An entry of the object's own dict, borrowed; NULL when absent. No __getattr__ or property runs. */
PyObject *ss_own_attribute(PyObject *object, PyObject *name);

#endif
