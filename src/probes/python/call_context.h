/* call_context.h - the intercepted calls that the running code is inside. Everything here needs the GIL.
 *
 * Greenlets share a thread and leave each other's calls open. So each has a context, a stack anchor and open activities
 * of its own, which are exchanged when a switch is noticed. */
#ifndef SS_PROBES_PYTHON_CALL_CONTEXT_H
#define SS_PROBES_PYTHON_CALL_CONTEXT_H

#include <Python.h>

#include "base/error.h"

#include <stdbool.h>

/* Each intercepted call saves this and restores it when it returns. */
typedef struct ss_call_context {
    int64_t module; /* its identity; 0 outside modules */
    bool in_fetch, in_backward, in_update;
    bool looked_up_step; /* since the last activity */
} ss_call_context;

typedef struct ss_thread_calls {
    ss_call_context inside;
    uint64_t context_version; /* CPython's, which every switch of greenlets raises */
    const void *greenlet;     /* NULL for the thread's main one */
} ss_thread_calls;

extern _Thread_local ss_thread_calls ss_calls;

SS_RARE void ss_look_for_switch(void);

/* Call it after the program has run, before using the context, the anchor or an activity. It keeps any error that is
 * set. */
static inline void ss_follow_greenlets(void)
{
    if (SS_UNLIKELY(PyThreadState_Get()->context_ver != ss_calls.context_version))
        ss_look_for_switch();
}

#endif
