#include "probes/python/compiler.h"

#include "base/secrets.h"
#include "probes/python/call_context.h"
#include "probes/python/methods.h"
#include "probes/python/sampler.h"
#include "probes/python/stack.h"
#include "probes/python/torch_state.h"
#include "record/events/activities.h"
#include "record/events/notes.h"

static const ss_activity compilation = {.kind = SS_ACTIVITY_COMPILE};
static PyObject *registrar, *describer;

static _Thread_local struct {
    unsigned depth;
    ss_activity_ticket ticket;
    int64_t begin;
    uint32_t stack;
    PyObject *reason; /* bytes; empty unless it is a recompilation */
} running;

/* Returns NULL on failure. An error is left set only if it belongs to the program. */
static PyObject *call_hidden(PyObject *function)
{
    ss_torch_hidden hidden = ss_torch_hide();
    PyObject *result = PyObject_CallNoArgs(function);
    ss_torch_reveal(hidden);
    if (!result && PyErr_ExceptionMatches(PyExc_RecursionError))
        PyErr_Clear();
    return result;
}

bool ss_compiler_prepare(void)
{
    if (registrar && !running.depth)
        Py_XDECREF(call_hidden(registrar));
    return !PyErr_Occurred();
}

SS_HOT bool ss_is_compiling(void)
{
    return running.depth > 0;
}

/* 0 when nothing is being recorded. */
static int64_t look_at_clock(uint32_t *stack)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return 0;
    if (stack)
        *stack = ss_python_stack(writer);
    int64_t time = writer->position.time;
    ss_writer_leave(writer);
    return time;
}

SS_METHOD(on_compile_start, args)
{
    if (!running.depth) {
        PyObject *reason = ss_is_recording() ? call_hidden(describer) : NULL;
        if (reason)
            ss_python_to_bytes(reason, (void *)&running.reason);
        Py_XDECREF(reason);
        if (PyErr_Occurred())
            return NULL;
        ss_sampler_pause();
        ss_follow_greenlets();
        running.ticket = ss_record_activity_begin(&compilation);
        running.begin = look_at_clock(&running.stack);
    }
    running.depth++;
    Py_RETURN_NONE;
}

SS_METHOD(on_compile_end, args)
{
    if (!running.depth || --running.depth)
        Py_RETURN_NONE;
    ss_follow_greenlets();
    ss_record_activity_end(&compilation, running.ticket);
    ss_sampler_resume();
    const char *reason = running.reason ? PyBytes_AS_STRING(running.reason) : "";
    int64_t time = look_at_clock(NULL) - running.begin;
    ss_buffer hidden = {0}; /* a guard quotes the value that it compared */
    if (running.ticket.range && time > 0)
        ss_record_note(*reason ? "recompile" : "compile", ss_hide_secrets(reason, &hidden), running.stack, time);
    ss_buffer_release(&hidden);
    Py_CLEAR(running.reason);
    Py_RETURN_NONE;
}

SS_METHOD(set_compile_helpers, args)
{
    PyObject *registers;
    PyObject *describes;
    if (!PyArg_ParseTuple(args, "OO", &registers, &describes))
        return NULL;
    Py_XSETREF(registrar, Py_NewRef(registers));
    Py_XSETREF(describer, Py_NewRef(describes));
    Py_RETURN_NONE;
}

PyMethodDef ss_compiler_methods[] = {
    {"set_compile_helpers", set_compile_helpers, METH_VARARGS, NULL},
    {"on_compile_start", on_compile_start, METH_VARARGS, NULL},
    {"on_compile_end", on_compile_end, METH_VARARGS, NULL},
    {0},
};
