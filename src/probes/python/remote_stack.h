/* remote_stack.h - reads another thread's Python stack while it runs, with no lock and no signal.
 *
 * Frames may be popped and freed at any moment, even the whole interpreter, so every byte is copied by the kernel,
 * which fails where a plain read would crash. A stack that changed meanwhile is refused or, rarely, slightly wrong. */
#ifndef SS_PROBES_PYTHON_REMOTE_STACK_H
#define SS_PROBES_PYTHON_REMOTE_STACK_H

#include "probes/python/stack.h"

enum { SS_MAX_REMOTE_FRAMES = 128 };

typedef struct ss_remote_frame {
    const void *code;
    ptrdiff_t offset;               /* of its instruction */
    ss_frame_definition definition; /* with no parent */
    bool is_shim;
    bool fetches;          /* by its name */
    bool is_generator;     /* other than a generator expression */
    bool is_module_method; /* of torch.nn.Module, such as parameters() */
} ss_remote_frame;

typedef struct ss_remote_stack {
    ss_remote_frame frames[SS_MAX_REMOTE_FRAMES]; /* innermost first */
    size_t count;
    uint32_t base; /* the stack that they stand on: that of an intercepted call, or 0 */
} ss_remote_stack;

/* A zeroed one is valid. It serves one session. */
typedef struct ss_remote_reader {
    SS_VEC(ss_remote_frame) known;
    ss_map by_instruction;
    uint64_t generation;
    pid_t pid;
    bool forbidden; /* the system does not let a process read itself */
} ss_remote_reader;

/* `state` and `writer` are the other thread's, and may be gone. */
bool ss_remote_stack_read(ss_remote_reader *reader, ss_definitions *definitions, const PyThreadState *state,
                          const ss_writer *writer, ss_remote_stack *out);
void ss_remote_reader_release(ss_remote_reader *reader);

#endif
