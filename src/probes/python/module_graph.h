/* module_graph.h - questions about a module's descendants.
 *
 * Modules may share children and form cycles, so a walk visits each once. All walks together cost at most a fixed
 * amount for each question asked; past that, the answer is "no". Call these with the GIL and the collector off. */
#ifndef SS_PROBES_PYTHON_MODULE_GRAPH_H
#define SS_PROBES_PYTHON_MODULE_GRAPH_H

#include <Python.h>

#include "base/buffer.h"

/* What a walk found under one module. It keeps no module alive. */
typedef struct ss_descendants ss_descendants;

bool ss_module_has_parameters(PyObject *module);
/* Appends ".a.0.b" when `module` lies a few levels under `parent`. `*known` starts as NULL, and spares a wide parent a
 * walk for each of its descendants. */
bool ss_append_route(PyObject *parent, PyObject *module, ss_descendants **known, ss_buffer *path);
/* Accepts NULL. */
void ss_descendants_destroy(ss_descendants *descendants);

#endif
