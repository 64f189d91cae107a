/* stack.h - turns a thread's Python frames into a stack id. */
#ifndef SS_PROBES_PYTHON_STACK_H
#define SS_PROBES_PYTHON_STACK_H

#include "probes/python/frames.h"
#include "record/thread/writer.h"

/* With the GIL. Makes the recorder take Python stacks from now on. */
void ss_python_stacks_install(void);
/* Before the interpreter is torn down. */
void ss_python_stacks_remove(void);

/* The calling thread's own stack. Needs no GIL. */
uint32_t ss_python_stack(ss_writer *writer);
/* Needs no GIL, and creates no Python object. */
ss_name ss_python_define_text(ss_definitions *definitions, PyObject *text);

/* The generation changes when a watched code object dies, so that caches by its address can be dropped. */
void ss_python_watch_code(const void *code);
uint64_t ss_python_code_generation(void);
/* Whether a frame at this instruction is waiting in a `for` statement. It may read the word before, too. */
bool ss_python_waits_for_item(const uint8_t *instruction);

/* While an intercepted call runs, the frames that made it cannot change, so walks stop there. */
typedef struct ss_anchor {
    uint64_t session_number;
    const void *frame;
    uint32_t stack;
    ss_name label;
} ss_anchor;

static inline const ss_py_frame *ss_top_frame(ss_walk_state *walk)
{
    if (!walk->anchor) {
        walk->thread_state = PyGILState_GetThisThreadState();
        walk->chain = ss_python_frame_chain(&walk->thread_state);
    }
    const PyThreadState *state = walk->thread_state;
    return state ? SS_TOP_FRAME(state) : NULL;
}

/* `stack` stands for the thread's present frames until the returned anchor is restored. */
static inline ss_anchor ss_anchor_set(ss_writer *writer, uint32_t stack)
{
    ss_anchor previous = {writer->session_number, writer->walk.anchor, writer->walk.anchor_stack, writer->walk.label};
    writer->walk.label = 0; /* `stack` has it */
    writer->walk.anchor = ss_top_frame(&writer->walk);
    writer->walk.anchor_stack = stack;
    return previous;
}

/* An anchor from another recording counts as none. */
static inline void ss_anchor_apply(ss_writer *writer, ss_anchor anchor)
{
    bool same_session = writer->session_number == anchor.session_number;
    writer->walk.anchor = same_session ? anchor.frame : NULL;
    writer->walk.anchor_stack = same_session ? anchor.stack : 0;
    writer->walk.label = same_session ? anchor.label : 0;
}

static inline void ss_anchor_restore(ss_anchor previous)
{
    ss_writer *writer = previous.session_number ? ss_writer_visit() : NULL;
    if (!writer)
        return;
    ss_anchor_apply(writer, previous);
    ss_writer_leave(writer);
}

/* For a switch of greenlets. Returns the anchor that the thread had. */
ss_anchor ss_anchor_exchange(ss_anchor next);

/* A module or label frame on top of `parent`. */
uint32_t ss_python_push_frame(ss_writer *writer, uint32_t parent, ss_frame_kind kind, ss_name file, ss_name function);

/* An accelerator's backward pass runs on autograd's own threads. Until it is restored, the caller's stack is put
 * beneath theirs, as it would be on the CPU. */
uint64_t ss_lend_stack(void);
void ss_lent_stack_restore(uint64_t previous);

#endif
