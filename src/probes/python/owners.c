/* The calls behind python/stepscope/_owners.py and _labels.py. */
#include "probes/python/methods.h"

#include "capture/statements.h"
#include "probes/python/call_context.h"
#include "probes/python/known_objects.h"
#include "probes/python/stack.h"
#include "record/events/blocks.h"

static PyObject *tag_block(const char *device_name, unsigned long long address, ss_owner owner, const char *label)
{
    ss_device device;
    return PyBool_FromLong(ss_device_parse(device_name, &device) && ss_record_tag(device, address, owner, label));
}

/* Never fails on a lone surrogate. */
static PyObject *encode(PyObject *text)
{
    return PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace");
}

SS_METHOD(tag_owner, args)
{
    const char *device;
    unsigned long long address;
    const char *owner_name;
    PyObject *name;
    if (!PyArg_ParseTuple(args, "sKsU", &device, &address, &owner_name, &name))
        return NULL;
    int owner = 0;
    while (owner < SS_OWNER_COUNT && strcmp(owner_name, ss_owner_name(owner)) != 0)
        owner++;
    if (owner == SS_OWNER_COUNT)
        return PyErr_Format(PyExc_ValueError, "%s is not an owner", owner_name);
    PyObject *bytes = encode(name);
    if (!bytes)
        return NULL;
    PyObject *known = tag_block(device, address, owner, PyBytes_GET_SIZE(bytes) ? PyBytes_AS_STRING(bytes) : NULL);
    Py_DECREF(bytes);
    return known;
}

SS_METHOD(tag_label, args)
{
    const char *device;
    unsigned long long address;
    PyObject *label;
    if (!PyArg_ParseTuple(args, "sKU", &device, &address, &label))
        return NULL;
    PyObject *marked = PyUnicode_FromFormat("%c%U", SS_USER_LABEL_MARK, label);
    PyObject *bytes = marked ? encode(marked) : NULL;
    PyObject *known = bytes ? tag_block(device, address, SS_OWNER_OTHER, PyBytes_AS_STRING(bytes)) : NULL;
    Py_XDECREF(bytes);
    Py_XDECREF(marked);
    return known;
}

SS_METHOD(set_label, label)
{
    ss_follow_greenlets();
    ss_writer *writer = ss_writer_enter();
    if (writer) {
        writer->walk.label = label == Py_None ? 0 : ss_python_define_text(&writer->recording->definitions, label);
        ss_writer_leave(writer);
    }
    Py_RETURN_NONE;
}

SS_METHOD(model_name, model)
{
    bool is_new;
    const ss_known_object *known = ss_know_module(model, 0, &is_new);
    const char *name = known ? known->path : Py_TYPE(model)->tp_name;
    return PyUnicode_DecodeUTF8(name, (Py_ssize_t)strlen(name), "replace");
}

PyMethodDef ss_owner_methods[] = {
    {"tag_owner", tag_owner, METH_VARARGS, NULL},
    {"tag_label", tag_label, METH_VARARGS, NULL},
    {"set_label", set_label, METH_O, NULL},
    {"model_name", model_name, METH_O, NULL},
    {0},
};
