#include "probes/python/holders/trimming.h"

#include "base/hash.h"
#include "probes/python/holders/bytecode.h"
#include "probes/python/methods.h"

static PyObject *questions; /* a dict from id to the reader's arguments, or NULL */
static ss_map lengths;      /* by id */

static PyObject *or_none(const void *object)
{
    return object ? (PyObject *)object : Py_None;
}

uint64_t ss_trimming_ask(const ss_chain *chain)
{
    const ss_root *root = chain->root;
    uint64_t id = ss_hash_pair(ss_hash_bytes(chain->path.bytes, chain->path.length),
                               ss_hash_bytes(chain->identity.bytes, chain->identity.length));
    questions = questions ? questions : PyDict_New();
    PyObject *key = questions ? PyLong_FromUnsignedLongLong(id) : NULL;
    PyObject *path = PyUnicode_DecodeUTF8((char *)chain->path.bytes, (Py_ssize_t)chain->path.length, "replace");
    PyObject *question = Py_BuildValue("NOOONO", path, or_none(chain->instance), or_none(chain->owner),
                                       or_none(root->code), ss_root_locals(root), or_none(root->globals));
    bool is_asked = key && question && PyDict_SetItem(questions, key, question) == 0;
    PyErr_Clear();
    Py_XDECREF(question);
    Py_XDECREF(key);
    return is_asked ? id : 0;
}

bool ss_trimming_answer(PyObject *reader, int64_t deadline)
{
    PyObject *asked = questions; /* another thread may begin a search while the reader runs */
    questions = NULL;
    PyObject *key;
    PyObject *question;
    for (Py_ssize_t position = 0; asked && !PyErr_Occurred() && PyDict_Next(asked, &position, &key, &question);) {
        PyObject *answer = PyObject_CallFunction(reader, "LO", (long long)deadline, question);
        uint64_t *length = answer ? ss_map_put(&lengths, PyLong_AsUnsignedLongLong(key)) : NULL;
        if (length && answer != Py_None)
            *length = PyLong_AsUnsignedLongLong(answer);
        Py_XDECREF(answer);
    }
    Py_XDECREF(asked);
    return !PyErr_Occurred();
}

int64_t ss_trimmed_length(uint64_t question)
{
    const uint64_t *length = ss_map_get(&lengths, question);
    return length ? (int64_t)*length : -1;
}

void ss_trimming_forget(void)
{
    ss_map_release(&lengths);
}

/* Like ast.parse(). The tree's many nodes would otherwise start collections, and a full one can take seconds. */
SS_METHOD(parse, args)
{
    const char *text;
    const char *file;
    if (!PyArg_ParseTuple(args, "ss", &text, &file))
        return NULL;
    PyCompilerFlags flags = {PyCF_ONLY_AST | PyCF_IGNORE_COOKIE, PY_MINOR_VERSION};
    int collector_was_on = PyGC_Disable();
    PyObject *tree = Py_CompileStringExFlags(text, file, Py_file_input, &flags, -1);
    if (collector_was_on)
        PyGC_Enable();
    return tree;
}

SS_METHOD(bytecode_cuts, args)
{
    PyCodeObject *code;
    const char *name;
    return PyArg_ParseTuple(args, "O!s", &PyCode_Type, &code, &name) ? PyBool_FromLong(ss_bytecode_cuts(code, name))
                                                                     : NULL;
}

SS_METHOD(attributes_of, object)
{
    return Py_NewRef(or_none(ss_attributes_of(object)));
}

PyMethodDef ss_trimming_methods[] = {
    {"parse", parse, METH_VARARGS, NULL},
    {"bytecode_cuts", bytecode_cuts, METH_VARARGS, NULL},
    {"attributes_of", attributes_of, METH_O, NULL},
    {0},
};
