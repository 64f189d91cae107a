/* chain.h - describes in words how an object in the heap is reached. */
#ifndef SS_PROBES_PYTHON_HOLDERS_CHAIN_H
#define SS_PROBES_PYTHON_HOLDERS_CHAIN_H

#include "base/buffer.h"
#include "probes/python/holders/heap.h"

typedef struct ss_chain {
    ss_buffer path;     /* from the nearest object that has attributes: "Trainer.history['preds']" */
    ss_buffer context;  /* how that object is reached: "via trainer in main()" */
    ss_buffer identity; /* the whole way, without its subscripts */
    PyObject *owner;    /* the attributes or globals that contain the path's last name; borrowed, or NULL */
    PyObject *instance; /* the object that has those attributes; borrowed, or NULL */
    const ss_root *root;
} ss_chain;

void ss_chain_spell(const ss_heap *heap, uint32_t place, ss_chain *out);
void ss_chain_release(ss_chain *chain);

/* The name of the object's type, without its module. */
const char *ss_type_name(PyObject *object);
/* A function that functools.lru_cache has wrapped. */
bool ss_is_cache(PyObject *object);
/* The key whose value is `wanted`, borrowed. NULL when there is none, or `dict` is NULL. */
PyObject *ss_key_of(PyObject *dict, const PyObject *wanted);
/* The object's own attributes, borrowed; NULL when it has none. No __getattr__ or property runs. */
PyObject *ss_attributes_of(PyObject *object);
/* What a function's closure holds under this name, borrowed; NULL when it has none. */
PyObject *ss_closure_value(PyObject *function, const char *name);

#endif
