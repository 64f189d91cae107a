#include "probes/python/holders/limits.h"

#include "probes/python/holders/tensors.h"
#include "probes/python/holders/trimming.h"
#include "probes/python/methods.h"

int64_t ss_own_limit(PyObject *container)
{
    if (ss_is_array(container))
        return ss_array_visit_objects(container, NULL, NULL);
    if (ss_is_cache(container)) {
        PyObject *attributes = ss_attributes_of(container);
        PyObject *parameters = attributes ? PyDict_GetItemString(attributes, "cache_parameters") : NULL;
        return ss_positive_number(ss_closure_value(parameters, "maxsize"));
    }
    PyObject *value = ss_is_deque(container)
                          ? ss_native_attribute(ss_imported_type("collections", "deque"), container, "maxlen")
                          : NULL;
    int64_t limit = ss_positive_number(value);
    Py_XDECREF(value);
    return limit;
}

/* Counts the Nones in a list. With `in_a_row`, only those at its end. */
static int64_t count_empty_slots(PyObject *container, bool in_a_row)
{
    int64_t empty = 0;
    for (Py_ssize_t i = PyList_Check(container) ? PyList_GET_SIZE(container) : 0; i-- > 0;) {
        if (PyList_GET_ITEM(container, i) == Py_None)
            empty++;
        else if (in_a_row)
            break;
    }
    return empty;
}

/* An optimizer's state is bounded by its parameters. L-BFGS also keeps a history, bounded by `history_size`. */
static void find_optimizer_limit(PyObject *container, PyObject *attributes, ss_holder *holder)
{
    PyObject *defaults = PyDict_GetItemString(attributes, "defaults");
    if (PyDict_GetItemString(attributes, "state") == container)
        holder->flags |= SS_HOLDER_PER_PARAMETER;
    else if (defaults && PyDict_Check(defaults))
        holder->limit = ss_positive_number(PyDict_GetItemString(defaults, "history_size"));
}

uint64_t ss_find_limit(PyObject *container, const ss_chain *chain, ss_holder *holder)
{
    if (PyDict_Check(container) || ss_is_cache(container) || count_empty_slots(container, false))
        holder->flags |= SS_HOLDER_KEYED;
    holder->limit = ss_own_limit(container);
    if (!holder->limit && chain->owner && PyDict_GetItemString(chain->owner, "param_groups"))
        find_optimizer_limit(container, chain->owner, holder);
    if (holder->limit || ss_is_cache(container))
        return 0;
    int64_t empty = count_empty_slots(container, true);
    if (empty <= holder->items / 4)
        return ss_trimming_ask(chain);
    holder->limit = holder->items; /* a ring that was made as [None] * size */
    holder->items -= empty;
    holder->flags |= SS_HOLDER_LIMIT_GUESSED;
    return 0;
}

bool ss_apply_trimmed_length(uint64_t question, ss_holder *holder)
{
    int64_t length = question ? ss_trimmed_length(question) : 0;
    if (length > 0) {
        holder->limit = length;
        holder->flags |= SS_HOLDER_LIMIT_GUESSED;
    }
    return length >= 0;
}

SS_METHOD(own_limit, container)
{
    return PyLong_FromLongLong(ss_own_limit(container));
}

PyMethodDef ss_limit_methods[] = {{"own_limit", own_limit, METH_O, NULL}, {0}};
