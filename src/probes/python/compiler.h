/* compiler.h - records each compilation by torch.compile. See python/stepscope/_compile_probe.py.
 *
 * The callbacks are in C, so that the compiler never meets a frame of ours. */
#ifndef SS_PROBES_PYTHON_COMPILER_H
#define SS_PROBES_PYTHON_COMPILER_H

#include <Python.h>

#include <stdbool.h>

/* With the GIL, just before a compilation: makes sure that the callbacks are registered. False when a signal handler
 * raised meanwhile; its error is left set. */
bool ss_compiler_prepare(void);
/* Whether this thread is compiling. Modules that run meanwhile are being traced, and are no part of a step. */
bool ss_is_compiling(void);

#endif
