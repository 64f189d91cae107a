#include "probes/python/torch_state.h"

#include "probes/got.h"

enum { MAX_NESTING = 4, MAX_VISITED = 256, TORCH_FUNCTION_OFF = 2 };

static struct {
    PyTypeObject *tensor_type;
    PyObject *shape, *nbytes; /* the descriptors of torch._C.TensorBase */
    PyObject *set_compiler, *data_name;
    bool (*grad_is_enabled)(void);
    int (*get_torch_function)(void);
    void (*set_torch_function)(int);
    bool (*get_record_function)(void);
    void (*set_record_function)(bool);
} torch;

static PyObject *attribute_path(PyObject *object, const char *const *names)
{
    Py_INCREF(object);
    for (; object && *names; names++)
        Py_SETREF(object, PyObject_GetAttrString(object, *names));
    return object;
}

bool ss_torch_bind(PyObject *module)
{
    if (torch.tensor_type)
        return true;
    const char *library = "libtorch_cpu.so";
    torch.grad_is_enabled = (bool (*)(void))ss_find_function(library, "_ZN3c108GradMode10is_enabledEv");
    torch.get_torch_function =
        (int (*)(void))ss_find_function(library, "_ZN2at4impl22PythonTorchFunctionTLS18get_disabled_stateEv");
    torch.set_torch_function = (void (*)(int))ss_find_function(
        library, "_ZN2at4impl22PythonTorchFunctionTLS18set_disabled_stateENS0_26TorchFunctionDisabledStateE");
    torch.get_record_function = (bool (*)(void))ss_find_function(library, "_ZN2at23isRecordFunctionEnabledEv");
    torch.set_record_function = (void (*)(bool))ss_find_function(library, "_ZN2at20enableRecordFunctionEb");
    if (!torch.grad_is_enabled || !torch.get_torch_function || !torch.set_torch_function ||
        !torch.get_record_function || !torch.set_record_function) {
        PyErr_SetString(PyExc_RuntimeError, "this PyTorch lacks functions that stepscope reads its state with");
        return false;
    }
    return (torch.shape = attribute_path(module, (const char *[]){"_C", "TensorBase", "shape", NULL})) &&
           (torch.nbytes = attribute_path(module, (const char *[]){"_C", "TensorBase", "nbytes", NULL})) &&
           (torch.set_compiler =
                attribute_path(module, (const char *[]){"_C", "_dynamo", "eval_frame", "set_eval_frame", NULL})) &&
           (torch.data_name = PyUnicode_InternFromString("data")) &&
           (torch.tensor_type = (PyTypeObject *)PyObject_GetAttrString(module, "Tensor"));
}

SS_HOT bool ss_torch_grad_is_enabled(void)
{
    return torch.grad_is_enabled();
}

SS_HOT PyObject *ss_own_attribute(PyObject *object, PyObject *name)
{
    if (!PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_HEAPTYPE) || !Py_TYPE(object)->tp_dictoffset)
        return NULL;
    PyObject *dict = PyObject_GenericGetDict(object, NULL);
    PyObject *value = dict ? PyDict_GetItem(dict, name) : NULL;
    if (!dict)
        PyErr_Clear();
    Py_XDECREF(dict);
    return value;
}

static void measure_tensor(PyObject *tensor, ss_torch_batch *size)
{
    PyObject *bytes = Py_TYPE(torch.nbytes)->tp_descr_get(torch.nbytes, tensor, NULL);
    if (bytes && PyLong_CheckExact(bytes))
        size->bytes += PyLong_AsLongLong(bytes);
    PyObject *shape = bytes && !size->first ? Py_TYPE(torch.shape)->tp_descr_get(torch.shape, tensor, NULL) : NULL;
    if (shape && PyTuple_Check(shape) && PyTuple_GET_SIZE(shape) && PyLong_CheckExact(PyTuple_GET_ITEM(shape, 0))) {
        size->dimensions = PyTuple_GET_SIZE(shape);
        size->first = PyLong_AsLongLong(PyTuple_GET_ITEM(shape, 0));
        PyObject *second = size->dimensions > 1 ? PyTuple_GET_ITEM(shape, 1) : Py_None;
        size->second = PyLong_CheckExact(second) ? PyLong_AsLongLong(second) : 0;
    }
    Py_XDECREF(bytes);
    Py_XDECREF(shape);
    PyErr_Clear(); /* nested and sparse tensors have no such size */
}

static SS_HOT void measure(PyObject *value, int nesting, int *visits, ss_torch_batch *size)
{
    if (nesting > MAX_NESTING || --*visits < 0)
        return;
    Py_INCREF(value);
    /* A subclass may compute its sizes in Python. */
    if (Py_IS_TYPE(value, torch.tensor_type)) {
        measure_tensor(value, size);
    } else if (PyTuple_Check(value) || PyList_Check(value)) {
        for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(value) && *visits > 0; i++)
            measure(PySequence_Fast_GET_ITEM(value, i), nesting + 1, visits, size);
    } else if (PyDict_Check(value)) {
        PyObject *item;
        for (Py_ssize_t position = 0; *visits > 0 && PyDict_Next(value, &position, NULL, &item);)
            measure(item, nesting + 1, visits, size);
    } else {
        PyObject *wrapped = ss_own_attribute(value, torch.data_name); /* a UserDict, as tokenizers return */
        if (wrapped)
            measure(wrapped, nesting + 1, visits, size);
    }
    Py_DECREF(value);
}

SS_HOT ss_torch_batch ss_torch_measure_batch(PyObject *const *values, size_t count)
{
    int before = torch.get_torch_function();
    torch.set_torch_function(TORCH_FUNCTION_OFF);
    ss_torch_batch size = {0};
    int visits = MAX_VISITED;
    for (size_t i = 0; i < count; i++)
        measure(values[i], 0, &visits, &size);
    torch.set_torch_function(before);
    return size;
}

ss_torch_hidden ss_torch_hide(void)
{
    ss_torch_hidden hidden = {PyObject_CallOneArg(torch.set_compiler, Py_None), torch.get_torch_function(),
                              torch.get_record_function()};
    if (!hidden.compiler)
        PyErr_Clear();
    torch.set_torch_function(TORCH_FUNCTION_OFF);
    torch.set_record_function(false);
    return hidden;
}

void ss_torch_reveal(ss_torch_hidden hidden)
{
    torch.set_record_function(hidden.record_function);
    torch.set_torch_function(hidden.torch_function);
    if (hidden.compiler && hidden.compiler != Py_None) {
        PyObject *type;
        PyObject *value;
        PyObject *traceback;
        PyErr_Fetch(&type, &value, &traceback);
        Py_XDECREF(PyObject_CallOneArg(torch.set_compiler, hidden.compiler));
        PyErr_Restore(type, value, traceback);
    }
    Py_XDECREF(hidden.compiler);
}
