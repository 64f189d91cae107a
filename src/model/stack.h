/* stack.h - what a stack means to the user: which line, module and label. Each call walks the stack. */
#ifndef SS_MODEL_STACK_H
#define SS_MODEL_STACK_H

#include "model/process.h"

typedef struct ss_source_line {
    const char *file; /* borrowed; NULL when not known */
    int64_t line;
} ss_source_line;

/* The innermost frame in the user's code: outside the standard library and site-packages. Failing that, the innermost
 * outside torch, then the innermost of all. NULL when the stack has no Python frame. A path that contains one of the
 * colon-separated parts of $STEPSCOPE_USER_CODE always counts as the user's. */
const ss_frame *ss_stack_user_frame(const ss_process *process, ss_stack stack);
/* The same for a pass that asks at every event. `known` starts empty, and is for one process. */
typedef SS_VEC(ss_stack) ss_user_frames;
const ss_frame *ss_recall_user_frame(ss_user_frames *known, const ss_process *process, ss_stack stack);
bool ss_is_user_file(const ss_process *process, const char *file);
/* Code that we or PyTorch run for the user, wherever it is installed. */
bool ss_is_framework_file(const ss_process *process, const char *file);

bool ss_stack_has_frame(const ss_process *process, ss_stack stack,
                        bool (*is_it)(const char *file, const char *function));
/* Whether the path of some frame's file contains `part`. */
bool ss_stack_has_file(const ss_process *process, ss_stack stack, const char *part);

/* The innermost module's path, and the innermost label; 0 when there is none. */
ss_name ss_stack_module(const ss_process *process, ss_stack stack);
ss_name ss_stack_label(const ss_process *process, ss_stack stack);
/* A label may change in every step, so it is no part of a site. */
ss_stack ss_stack_without_label(const ss_process *process, ss_stack stack);

static inline bool ss_frame_is_python(const ss_frame *frame)
{
    return frame->kind == SS_FRAME_PYTHON || frame->kind == SS_FRAME_ITERATING;
}

#endif
