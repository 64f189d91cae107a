/* The calls behind python/stepscope/_watch.py. */
#include "probes/python/methods.h"

#include "probes/torch/detail.h"
#include "probes/torch/operator_probe.h"
#include "record/events/watch_outputs.h"

/* The data pointer is among a c10::StorageImpl's first words in every version. */
enum { STORAGE_WORDS = 6 };

static const void *pointer_to(unsigned long long address)
{
    return (const void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static bool read_layout(PyObject *sizes, PyObject *strides, ss_view *view)
{
    Py_ssize_t count = PyTuple_GET_SIZE(sizes);
    if (count > SS_VIEW_MAX_DIMENSIONS || count != PyTuple_GET_SIZE(strides)) {
        PyErr_Format(PyExc_ValueError, "a watched tensor has at most %d dimensions", SS_VIEW_MAX_DIMENSIONS);
        return false;
    }
    view->dimensions = (size_t)count;
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++) {
        view->sizes[i] = PyLong_AsSize_t(PyTuple_GET_ITEM(sizes, i));
        view->strides[i] = PyLong_AsSize_t(PyTuple_GET_ITEM(strides, i));
    }
    return !PyErr_Occurred();
}

static const uint64_t *find_storage_word(const uint64_t *storage, uint64_t address)
{
    for (size_t i = 0; storage && i < STORAGE_WORDS; i++)
        if (storage[i] == address)
            return &storage[i];
    return NULL;
}

static PyObject *add(const ss_watch_request *request)
{
    ss_error err;
    int64_t number;
    if (!ss_detail_demand_operators())
        return PyLong_FromLong(0);
    if (ss_watch_add(request, &number, &err) != SS_OK)
        return PyErr_Format(PyExc_ValueError, "%s", err.message);
    ss_adapter_follow_watches();
    return PyLong_FromLongLong(number);
}

SS_METHOD(watch, args)
{
    PyObject *description;
    PyObject *sizes;
    PyObject *strides;
    unsigned long long address;
    unsigned long long storage;
    unsigned long long storage_address;
    unsigned item_size;
    unsigned exponent_bits;
    long long limit;
    int saves_contents;
    if (!PyArg_ParseTuple(args, "O&KO!O!(II)(KK)Lp", ss_python_to_bytes, &description, &address, &PyTuple_Type, &sizes,
                          &PyTuple_Type, &strides, &item_size, &exponent_bits, &storage, &storage_address, &limit,
                          &saves_contents))
        return NULL;
    ss_watch_request request = {.view = {pointer_to(address), item_size, exponent_bits},
                                .description = PyBytes_AS_STRING(description),
                                .storage_word = find_storage_word(pointer_to(storage), storage_address),
                                .storage_address = storage_address,
                                .limit = limit,
                                .saves_contents = saves_contents};
    PyObject *number = read_layout(sizes, strides, &request.view) ? add(&request) : NULL;
    Py_DECREF(description);
    return number;
}

SS_METHOD(watch_outputs, args)
{
    const char *name;
    const char *until;
    const char *dtype;
    unsigned item_size;
    unsigned exponent_bits;
    long long index;
    long long calls;
    long long limit;
    int saves_contents;
    if (!PyArg_ParseTuple(args, "sss(II)LLLp", &name, &until, &dtype, &item_size, &exponent_bits, &index, &calls,
                          &limit, &saves_contents))
        return NULL;
    if (strlen(name) >= SS_LONGEST_WATCHED_NAME || strlen(until) >= SS_LONGEST_WATCHED_NAME)
        return PyErr_Format(PyExc_ValueError, "an operator's name has under %d bytes", SS_LONGEST_WATCHED_NAME);
    if (!ss_detail_demand_operators())
        Py_RETURN_FALSE;
    ss_outputs_request request = {
        .index = index,
        .calls = calls,
        .each = {.view = {NULL, item_size, exponent_bits}, .limit = limit, .saves_contents = saves_contents}};
    snprintf(request.operator_name, sizeof request.operator_name, "%s", name);
    snprintf(request.until, sizeof request.until, "%s", until);
    snprintf(request.dtype, sizeof request.dtype, "%s", dtype);
    ss_watch_outputs(&request);
    ss_adapter_follow_watches();
    Py_RETURN_TRUE;
}

SS_METHOD(unwatch, args)
{
    long long number;
    int is_freed;
    if (!PyArg_ParseTuple(args, "Lp", &number, &is_freed))
        return NULL;
    return PyBool_FromLong(ss_watch_remove(number, is_freed));
}

SS_METHOD(is_watched, args)
{
    long long number;
    return PyArg_ParseTuple(args, "L", &number) ? PyBool_FromLong(ss_watch_is_live(number)) : NULL;
}

PyMethodDef ss_watch_methods[] = {
    {"watch", watch, METH_VARARGS, NULL},
    {"watch_outputs", watch_outputs, METH_VARARGS, NULL},
    {"unwatch", unwatch, METH_VARARGS, NULL},
    {"is_watched", is_watched, METH_VARARGS, NULL},
    {0},
};
