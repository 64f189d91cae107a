/* native_stack.h - the C stack of an allocation. It is off by default, because it costs microseconds each time. */
#ifndef SS_RECORD_EVENTS_NATIVE_STACK_H
#define SS_RECORD_EVENTS_NATIVE_STACK_H

#include "record/store/definitions.h"

enum { SS_MAX_NATIVE_DEPTH = 128 };

/* Until the recording stops, allocations keep this many of their innermost C frames. */
SS_API void ss_record_native_depth(unsigned depth);
/* Returns `stack` with the calling thread's C frames inside it. */
uint32_t ss_native_stack(ss_definitions *definitions, uint32_t stack, unsigned depth);

#endif
