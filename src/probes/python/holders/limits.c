#include "probes/python/holders/limits.h"

#include "probes/python/holders/tensors.h"
#include "probes/python/holders/trimming.h"

#include <strings.h>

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

static bool surely_names_a_limit(const char *name)
{
    static const char *const names[] = {"maxlen",      "maxsize",     "max_size",   "max_items", "max_entries",
                                        "buffer_size", "memory_size", "cache_size", "queue_size"};
    for (size_t i = 0; i < SS_COUNT(names); i++)
        if (strcasecmp(name + strspn(name, "_"), names[i]) == 0)
            return true;
    return strcasestr(name, "capacity");
}

static bool may_name_a_limit(const char *name)
{
    static const char *const parts[] = {"max", "limit", "keep", "size", "len", "window", "top", "every"};
    for (size_t i = 0; i < SS_COUNT(parts); i++)
        if (strcasestr(name, parts[i]))
            return !strcasestr(name, "batch");
    return strcmp(name, "k") == 0;
}

static bool takes_items_out(PyObject *function)
{
    static const char *const calls[] = {"pop", "popitem", "popleft", "heappop", "heappushpop", "heapreplace", "clear"};
    for (size_t i = 0; i < SS_COUNT(calls); i++)
        if (ss_function_mentions(function, calls[i]))
            return true;
    return false;
}

/* Whether one of the owner's methods reads both attributes and takes items out of something. */
static bool is_enforced(PyObject *container, const ss_chain *chain, const char *limit_name)
{
    PyObject *key = ss_key_of(chain->owner, container);
    const char *container_name = key && PyUnicode_Check(key) ? PyUnicode_AsUTF8(key) : NULL;
    PyErr_Clear();
    PyObject *name;
    PyObject *method;
    const PyTypeObject *type = chain->instance ? Py_TYPE(chain->instance) : NULL;
    for (; container_name && type && type->tp_dict; type = type->tp_base)
        for (Py_ssize_t position = 0; PyDict_Next(type->tp_dict, &position, &name, &method);)
            if (PyFunction_Check(method) && ss_function_mentions(method, limit_name) &&
                ss_function_mentions(method, container_name) && takes_items_out(method))
                return true;
    return false;
}

static bool is_limit_of_another(PyObject *variables, int64_t limit)
{
    PyObject *name;
    PyObject *value;
    for (Py_ssize_t position = 0; PyDict_Next(variables, &position, &name, &value);)
        if (ss_own_limit(value) == limit)
            return true;
    return false;
}

static int64_t limit_beside(PyObject *container, const ss_chain *chain)
{
    PyObject *key;
    PyObject *value;
    for (Py_ssize_t position = 0; chain->owner && PyDict_Next(chain->owner, &position, &key, &value);) {
        int64_t limit = ss_positive_number(value);
        const char *name = limit && PyUnicode_CheckExact(key) ? PyUnicode_AsUTF8(key) : NULL;
        PyErr_Clear();
        if (name && (surely_names_a_limit(name) || (may_name_a_limit(name) && is_enforced(container, chain, name))) &&
            !is_limit_of_another(chain->owner, limit))
            return limit;
    }
    return 0;
}

/* Of a list, counting from its end: those in a row, or all. */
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

/* An optimizer has one state for each parameter, and L-BFGS a history within it. */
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
    bool is_ring = empty > holder->items / 4; /* made as [None] * size */
    holder->limit = is_ring ? holder->items : limit_beside(container, chain);
    holder->items -= is_ring ? empty : 0;
    holder->flags |= holder->limit ? SS_HOLDER_LIMIT_GUESSED : 0;
    return is_ring ? 0 : ss_trimming_ask(chain);
}

bool ss_apply_trimmed_length(uint64_t question, ss_holder *holder)
{
    int64_t length = question ? ss_trimmed_length(question) : 0;
    if (length > 0 && (length != SS_COMPUTED_LIMIT || !holder->limit)) {
        holder->limit = length;
        holder->flags |= SS_HOLDER_LIMIT_GUESSED;
    }
    return length >= 0;
}
