#include "probes/python/torch_probes.h"

#include "probes/python/collector.h"
#include "probes/python/recording.h"
#include "probes/python/torch_state.h"
#include "probes/torch/cpu_allocator.h"
#include "probes/torch/detail.h"
#include "probes/torch/operator_probe.h"

static PyObject *bind_torch(PyObject *module, PyObject *argument)
{
    (void)module;
    return ss_torch_bind(argument) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *instances_of(PyObject *module, PyObject *type)
{
    (void)module;
    if (!PyType_Check(type))
        return PyErr_Format(PyExc_TypeError, "it needs a class");
    return ss_collector_instances((PyTypeObject *)type);
}

static PyObject *newest_instances_of(PyObject *module, PyObject *args)
{
    (void)module;
    PyTypeObject *type;
    long long time_limit;
    return PyArg_ParseTuple(args, "O!L", &PyType_Type, &type, &time_limit)
               ? ss_collector_newest_instances(type, time_limit)
               : NULL;
}

static PyObject *probe_cpu_allocator(PyObject *module, PyObject *argument)
{
    (void)module;
    (void)argument;
    ss_error err;
    return ss_python_result(ss_probe_cpu_allocator(&err), &err);
}

static PyObject *load_adapter(PyObject *module, PyObject *argument)
{
    (void)module;
    PyObject *path;
    if (!PyUnicode_FSConverter(argument, &path))
        return NULL;
    ss_error err;
    ss_status status = ss_adapter_load(PyBytes_AS_STRING(path), &err);
    Py_DECREF(path);
    return ss_python_result(status, &err);
}

static PyObject *set_adapter_mode(PyObject *module, PyObject *argument)
{
    (void)module;
    static const char *const modes[] = {"off", "operators", "arguments", "ranges", "autograd", "floor"};
    for (size_t mode = 0; PyUnicode_Check(argument) && mode < SS_COUNT(modes); mode++)
        if (PyUnicode_CompareWithASCIIString(argument, modes[mode]) == 0)
            return PyBool_FromLong(ss_detail_set_usual((ss_adapter_mode)mode));
    return PyErr_Format(PyExc_ValueError, "%R is not a mode", argument);
}

PyMethodDef ss_torch_probe_methods[] = {
    {"bind_torch", bind_torch, METH_O, NULL},
    {"instances_of", instances_of, METH_O, NULL},
    {"newest_instances_of", newest_instances_of, METH_VARARGS, NULL},
    {"probe_cpu_allocator", probe_cpu_allocator, METH_NOARGS, NULL},
    {"load_adapter", load_adapter, METH_O, NULL},
    {"set_adapter_mode", set_adapter_mode, METH_O, NULL},
    {0},
};
