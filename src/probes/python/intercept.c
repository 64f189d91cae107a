#include "probes/python/intercept.h"

#include "base/vec.h"
#include "probes/python/methods.h"

vectorcallfunc ss_run_function;

static bool learn_interpreter(void)
{
    if (ss_run_function)
        return true;
    PyObject *globals = PyDict_New();
    PyObject *plain = globals ? PyRun_String("lambda: 0", Py_eval_input, globals, globals) : NULL;
    if (plain)
        ss_run_function = ((PyFunctionObject *)plain)->vectorcall;
    Py_XDECREF(plain);
    Py_XDECREF(globals);
    return ss_run_function != NULL;
}

static PyObject *reduce_to_name(PyObject *function, PyObject *unused)
{
    (void)unused;
    return Py_NewRef(((PyFunctionObject *)function)->func_qualname);
}

static PyObject *get_class(PyObject *function, void *unused)
{
    (void)function, (void)unused;
    return Py_NewRef(&PyFunction_Type);
}

/* CPython 3.11 inlines a call only when the callee's type is exactly `function`. So give the function a subtype. */
static bool prevent_inlining(PyObject *function)
{
    static PyMethodDef methods[] = {{"__reduce__", reduce_to_name, METH_NOARGS, NULL}, {0}};
    static PyGetSetDef attributes[] = {{"__class__", get_class}, {0}};
    static PyTypeObject subtype = {PyVarObject_HEAD_INIT(NULL, 0).tp_name = "function", .tp_flags = Py_TPFLAGS_DEFAULT,
                                   .tp_methods = methods, .tp_getset = attributes};
    if (!subtype.tp_base) {
        subtype.tp_base = &PyFunction_Type;
        /* The subtype's own `__doc__` would hide the function's. */
        if (PyType_Ready(&subtype) != 0 || PyDict_DelItemString(subtype.tp_dict, "__doc__") != 0)
            return false;
        PyType_Modified(&subtype);
    }
    Py_SET_TYPE(function, &subtype);
    return true;
}

bool ss_intercept(PyObject *function, vectorcallfunc interceptor, bool is_called_directly)
{
    if (!learn_interpreter())
        return false;
    PyFunctionObject *plain = (PyFunctionObject *)function;
    if (plain->vectorcall != ss_run_function)
        return true;
#if PY_VERSION_HEX >= 0x030C0000
    PyFunction_SetVectorcall(plain, interceptor);
#else
    plain->vectorcall = interceptor;
#endif
    return PY_MINOR_VERSION != 11 || !is_called_directly || prevent_inlining(function);
}

typedef struct follower {
    PyObject *function, *callback;
    PyObject *twin; /* of a built-in function: it does what that did before */
} follower;

static SS_VEC(follower) followers; /* they stay for the process's life */

static PyObject *call_and_follow(PyObject *function, PyObject *const *args, size_t flagged_count, PyObject *keywords)
{
    size_t index = 0;
    while (followers.items[index].function != function)
        index++;
    follower own = followers.items[index];
    PyObject *result = own.twin ? PyObject_Vectorcall(own.twin, args, flagged_count, keywords)
                                : ss_run_function(function, args, flagged_count, keywords);
    PyObject *answer = result ? PyObject_Vectorcall(own.callback, args, flagged_count, keywords) : NULL;
    if (!answer)
        Py_CLEAR(result);
    Py_XDECREF(answer);
    return result;
}

static bool follow_builtin(follower *added)
{
    PyCFunctionObject *builtin = (PyCFunctionObject *)added->function;
    added->twin = PyCFunction_NewEx(builtin->m_ml, builtin->m_self, builtin->m_module);
    PyMethodDef *definition = added->twin ? PyMem_RawMalloc(sizeof *definition) : NULL;
    if (!definition) {
        PyErr_NoMemory();
        return false;
    }
    /* The interpreter skips the vectorcall slot only when it recognises the exact flags. METH_COEXIST changes the flags
     * and has no effect on a call. */
    *definition = *builtin->m_ml;
    definition->ml_flags |= METH_COEXIST;
    builtin->m_ml = definition;
    builtin->vectorcall = call_and_follow;
    return true;
}

SS_METHOD(call_after, args)
{
    follower added = {0};
    if (!PyArg_ParseTuple(args, "OO", &added.function, &added.callback))
        return NULL;
    bool is_builtin = PyCFunction_Check(added.function);
    if (!is_builtin && !PyObject_TypeCheck(added.function, &PyFunction_Type))
        return PyErr_Format(PyExc_TypeError, "%R is not a function", added.function);
    if (!ss_vec_push(&followers, added))
        return PyErr_NoMemory();
    Py_INCREF(added.function);
    Py_INCREF(added.callback);
    bool done =
        is_builtin ? follow_builtin(ss_vec_last(&followers)) : ss_intercept(added.function, call_and_follow, true);
    return done ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef ss_intercept_methods[] = {
    {"call_after", call_after, METH_VARARGS, NULL},
    {0},
};
