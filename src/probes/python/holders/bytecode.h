/* bytecode.h - judges code that has no source, such as what is typed at a prompt. */
#ifndef SS_PROBES_PYTHON_HOLDERS_BYTECODE_H
#define SS_PROBES_PYTHON_HOLDERS_BYTECODE_H

#include <Python.h>

#include <stdbool.h>

/* Whether the code, or a function inside it, seems to cut back the variable or attribute of this name. */
bool ss_bytecode_cuts(PyCodeObject *code, const char *name);

#endif
