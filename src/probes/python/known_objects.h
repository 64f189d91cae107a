/* known_objects.h - gives modules and optimizers an identity, and modules a path, without keeping them alive.
 * Everything here needs the GIL, and may allocate Python objects, so call it outside the writer. */
#ifndef SS_PROBES_PYTHON_KNOWN_OBJECTS_H
#define SS_PROBES_PYTHON_KNOWN_OBJECTS_H

#include <Python.h>

#include "base/names.h"
#include "probes/python/module_graph.h"

/* An optimizer, or a module as reached through one chain of callers. */
typedef struct ss_known_object {
    uint64_t key;
    PyObject *weak;
    int64_t identity; /* from 1; never given to another object */
    int64_t lineage;  /* for an optimizer or a top-level module; stays the same if one is made anew in each step */
    /* The path and the class's name, as defined in that session. */
    uint64_t session_number;
    ss_name path_name, class_name;
    uint32_t frame, frame_parent; /* its latest frame in that session, or 0, and the stack beneath it */
    bool has_parameters;          /* known only for a top-level module */

    uint32_t number; /* among top-level modules of its class, or among the chains that end in the same call */
    uint64_t number_key;
    int64_t caller; /* an identity; 0 for none */
    char *path;     /* a module's: "ResNet.layer1.0" */
    ss_descendants *descendants;
} ss_known_object;

/* The results last until the next call. NULL when memory runs out or the object takes no weak reference.
 * `caller` is the identity of the module whose call is running, or 0. */
ss_known_object *ss_know_module(PyObject *module, int64_t caller, bool *is_new);
ss_known_object *ss_know_optimizer(PyObject *optimizer, bool *is_new);

#endif
