/* exhaustion.h - why memory ran out, and what batch would have fitted. docs/reference/memory.md gives the method. */
#ifndef SS_ANALYZE_MEMORY_EXHAUSTION_H
#define SS_ANALYZE_MEMORY_EXHAUSTION_H

#include "analyze/memory/memory.h"

typedef enum ss_ending_kind {
    SS_ENDED_WELL,
    SS_REQUEST_FAILED,
    SS_REQUEST_RECOVERED, /* it failed, and steps went on */
    SS_KILLED_FOR_MEMORY, /* the kernel said so */
    SS_KILLED_WHEN_FULL,  /* by something unknown, with memory nearly full */
    SS_KILLED             /* with no sign that memory was the cause */
} ss_ending_kind;

typedef struct ss_exhaustion {
    ss_ending_kind kind;
    ss_moment_kind moment;
    bool leak_led_there;
    /* Each may be SS_UNKNOWN. */
    int64_t request;
    int64_t capacity;      /* how many bytes of tensors there was room for */
    int64_t batch;         /* samples, in the last forward pass */
    int64_t largest_batch; /* leaving out what has leaked; 0 when none would fit */
    bool extrapolated;     /* from part of a pass, since no step was completed */
} ss_exhaustion;

typedef struct ss_exhausted_device {
    const ss_device_memory *memory;
    ss_exhaustion exhaustion;
} ss_exhausted_device;

typedef SS_VEC(ss_exhausted_device) ss_exhaustions;

static inline bool ss_memory_ran_out(ss_ending_kind kind)
{
    return kind != SS_ENDED_WELL && kind != SS_KILLED;
}

/* The batch estimate needs the moments' owners and holdings. */
ss_exhaustion ss_exhaustion_explain(const ss_device_memory *memory);
/* Without reading events: whether the process may have died for want of memory. */
bool ss_may_have_run_out(const ss_process *process);

#endif
