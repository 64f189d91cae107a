/* trial.h - walks on the side, which tell what more a search would find and leave its own walk as it is. */
#ifndef SS_PROBES_PYTHON_HOLDERS_TRIAL_H
#define SS_PROBES_PYTHON_HOLDERS_TRIAL_H

#include "probes/python/holders/heap.h"

/* No variable holds yet what a forward pass is about to return. Takes those blocks off their sites' bytes, where the
 * search has found the rest. */
void ss_heap_excuse_result(ss_heap *heap, PyObject *result);
/* Walks the garbage among the newest objects, but only if that explains the growth. */
void ss_heap_try_recent_garbage(ss_heap *heap, bool frozen);

#endif
