/* cpu_blocks.h - ss_record_alloc() and ss_record_free() for PyTorch's CPU allocator, short enough to be inline. */
#ifndef SS_RECORD_EVENTS_CPU_BLOCKS_H
#define SS_RECORD_EVENTS_CPU_BLOCKS_H

#include "record/events/blocks.h"
#include "record/events/watch.h"
#include "record/thread/buffering.h"

SS_INLINE void ss_record_cpu_alloc(const void *address, size_t bytes)
{
    if (SS_UNLIKELY(!ss_is_bufferable(bytes) || !ss_try_to_buffer((uintptr_t)address, bytes)))
        ss_write_cpu_alloc((uintptr_t)address, bytes);
}

SS_INLINE void ss_record_cpu_free(const void *address)
{
    ss_tell_watches_of_free((uintptr_t)address);
    if (SS_UNLIKELY(!ss_try_to_buffer((uintptr_t)address, 0)))
        ss_write_cpu_free((uintptr_t)address);
}

#endif
