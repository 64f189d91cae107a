/* frames.h - reads CPython's frames, whose layout differs in each version. The rest of the probes go through this.
 *
 * A thread may read its own frames without the GIL: while it is in C, nothing changes them. */
#ifndef SS_PROBES_PYTHON_FRAMES_H
#define SS_PROBES_PYTHON_FRAMES_H

#include <Python.h>

#include "record/thread/walk_state.h"

#include <stdbool.h>

#if PY_VERSION_HEX < 0x030A0000 || PY_VERSION_HEX >= 0x030F0000 || defined(Py_GIL_DISABLED) || \
    defined(SS_UNKNOWN_PYTHON)
/* An unknown interpreter's memory is never read. scripts/matrix defines SS_UNKNOWN_PYTHON to test this path. */
#define SS_KNOWS_FRAMES 0
typedef void ss_py_frame;
#elif PY_VERSION_HEX < 0x030B0000
#define SS_KNOWS_FRAMES 1
#include <frameobject.h>
typedef PyFrameObject ss_py_frame;
#else
#define SS_KNOWS_FRAMES 1
#define Py_BUILD_CORE
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe_structs.h>
#else
#include <internal/pycore_frame.h>
#endif
#undef Py_BUILD_CORE
typedef _PyInterpreterFrame ss_py_frame;
#endif

#if !SS_KNOWS_FRAMES
#define SS_TOP_FRAME(state) ((void)(state), (const ss_py_frame *)NULL)
#define SS_CALLING_FRAME(frame) ((void)(frame), (const ss_py_frame *)NULL)
#define SS_FRAME_CODE(frame) ((void)(frame), (PyCodeObject *)NULL)
#define SS_FRAME_INSTRUCTION(frame) ((void)(frame), (const uint8_t *)NULL)
#define SS_FIRST_INSTRUCTION(code) ((void)(code), (const uint8_t *)NULL)
#elif PY_VERSION_HEX < 0x030B0000
#define SS_TOP_FRAME(state) ((state)->frame)
#define SS_CALLING_FRAME(frame) ((frame)->f_back)
#define SS_FRAME_CODE(frame) ((frame)->f_code)
#define SS_FIRST_INSTRUCTION(code) ((const uint8_t *)((PyBytesObject *)(code)->co_code)->ob_sval)
#define SS_FRAME_INSTRUCTION(frame) (SS_FIRST_INSTRUCTION((frame)->f_code) + 2 * (ptrdiff_t)(frame)->f_lasti)
#else
#define SS_CALLING_FRAME(frame) ((frame)->previous)
#define SS_FIRST_INSTRUCTION(code) ((const uint8_t *)(code)->co_code_adaptive)
#if PY_VERSION_HEX < 0x030D0000
#define SS_TOP_FRAME(state) ((state)->cframe->current_frame)
#define SS_FRAME_CODE(frame) ((frame)->f_code)
#define SS_FRAME_INSTRUCTION(frame) ((const uint8_t *)(frame)->prev_instr)
#else
#define SS_TOP_FRAME(state) ((state)->current_frame)
#define SS_FRAME_INSTRUCTION(frame) ((const uint8_t *)(frame)->instr_ptr)
#if PY_VERSION_HEX < 0x030E0000
#define SS_FRAME_CODE(frame) ((PyCodeObject *)(frame)->f_executable)
#else
#define SS_FRAME_CODE(frame) ((PyCodeObject *)((frame)->f_executable.bits & ~(uintptr_t)3)) /* less its tag bits */
#endif
#endif
#endif

/* Differs for each instruction of each live code object. */
static inline uint64_t ss_frame_place(const ss_py_frame *frame)
{
#if SS_KNOWS_FRAMES && PY_VERSION_HEX < 0x030B0000
    /* Functions that differ only in their names and constants share their instructions. */
    return ss_hash_pair((uintptr_t)frame->f_code, (uint64_t)frame->f_lasti);
#else
    return (uintptr_t)SS_FRAME_INSTRUCTION(frame);
#endif
}

/* Describes the frames by offsets, so that the recorder can hash them without knowing CPython. Empty for 3.10, where
 * ss_frame_place() is not a single word. */
static inline ss_frame_chain ss_python_frame_chain(const void *const *thread_state)
{
#if !SS_KNOWS_FRAMES || PY_VERSION_HEX < 0x030B0000
    (void)thread_state;
    return (ss_frame_chain){0};
#elif PY_VERSION_HEX < 0x030D0000
    const PyThreadState *state = *thread_state;
    return (ss_frame_chain){state ? (const void *)&state->cframe : NULL, offsetof(_PyCFrame, current_frame),
                            offsetof(ss_py_frame, previous), offsetof(ss_py_frame, prev_instr)};
#else
    return (ss_frame_chain){(const void *)thread_state, offsetof(PyThreadState, current_frame),
                            offsetof(ss_py_frame, previous), offsetof(ss_py_frame, instr_ptr)};
#endif
}

/* From 3.12 the interpreter puts frames of its own between Python's. */
static inline bool ss_frame_is_shim(const ss_py_frame *frame)
{
#if SS_KNOWS_FRAMES && PY_VERSION_HEX >= 0x030E0000
    return frame->owner >= FRAME_OWNED_BY_INTERPRETER;
#elif SS_KNOWS_FRAMES && PY_VERSION_HEX >= 0x030C0000
    return frame->owner == FRAME_OWNED_BY_CSTACK;
#else
    (void)frame;
    return false;
#endif
}

/* From 3.13 a hot call of a class adds another such frame, which can be recognised only by its code object. */
static inline bool ss_code_is_shim(const PyCodeObject *code)
{
#ifdef CO_NO_MONITORING_EVENTS
    return code->co_flags & CO_NO_MONITORING_EVENTS;
#else
    (void)code;
    return false;
#endif
}

#endif
