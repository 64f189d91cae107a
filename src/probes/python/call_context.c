#include "probes/python/call_context.h"

#include "probes/python/stack.h"
#include "record/events/activities.h"

_Thread_local ss_thread_calls ss_calls;

typedef struct suspended {
    ss_call_context inside;
    ss_anchor anchor;
    ss_open_activities activities;
} suspended;

static ss_map suspended_by_greenlet; /* only those that are inside something */

/* Identifies the running greenlet. The pointer is only compared, never followed. */
static const void *running_greenlet(void)
{
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "greenlet._greenlet");
    if (!module)
        return NULL;
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *greenlet = PyObject_CallMethod(module, "getcurrent", NULL);
    PyObject *parent = greenlet ? PyObject_GetAttrString(greenlet, "parent") : NULL;
    const void *running = !parent ? ss_calls.greenlet : parent == Py_None ? NULL : greenlet;
    Py_XDECREF(parent);
    Py_XDECREF(greenlet);
    PyErr_Restore(type, value, traceback);
    return running;
}

static uint64_t key_of(const void *greenlet)
{
    return (uintptr_t)(greenlet ? greenlet : &ss_calls);
}

static suspended take_suspended(const void *greenlet)
{
    suspended state = {0};
    uint64_t address;
    if (ss_map_remove(&suspended_by_greenlet, key_of(greenlet), &address)) {
        suspended *stored = (suspended *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
        state = *stored;
        free(stored);
    }
    return state;
}

static void suspend(const void *greenlet, suspended state)
{
    if (!state.anchor.stack && !state.anchor.label && !state.activities.depth && !state.inside.module &&
        !state.inside.in_fetch && !state.inside.in_backward && !state.inside.in_update)
        return;
    suspended *stored = malloc(sizeof *stored);
    uint64_t *address = stored ? ss_map_put(&suspended_by_greenlet, key_of(greenlet)) : NULL;
    if (!address) {
        free(stored);
        return;
    }
    *stored = state;
    *address = (uintptr_t)stored;
}

void ss_look_for_switch(void)
{
    const void *running = running_greenlet();
    ss_calls.context_version = PyThreadState_Get()->context_ver;
    if (running == ss_calls.greenlet)
        return;
    suspended resumed = take_suspended(running);
    suspended left = {ss_calls.inside, ss_anchor_exchange(resumed.anchor),
                      ss_record_exchange_activities(resumed.activities)};
    suspend(ss_calls.greenlet, left);
    ss_calls.inside = resumed.inside;
    ss_calls.greenlet = running;
}
