/* cpu_blocks.h - ss_record_alloc() and ss_record_free() for PyTorch's CPU allocator, short enough to be inline. */
#ifndef SS_RECORD_CPU_BLOCKS_H
#define SS_RECORD_CPU_BLOCKS_H

#include "record/watch.h"
#include "record/writer.h"

/* For any block. They open the backlog when it can be used. */
void ss_write_cpu_alloc(uint64_t address, size_t bytes);
void ss_write_cpu_free(uint64_t address);

static inline void ss_tell_watches_of_free(uint64_t address)
{
    if (SS_UNLIKELY(atomic_load_explicit(&ss_watching, memory_order_relaxed)))
        ss_watch_block_freed(address);
}

static inline bool ss_may_wait(size_t bytes)
{
    return bytes - 1 < SS_LARGEST_WAITING_BLOCK;
}

/* The backlog must have room. No bytes make it a free. */
SS_INLINE void ss_let_wait(ss_writer *writer, uint64_t address, size_t bytes)
{
    ss_waiting_block *place = writer->next_waiting++;
    place->bytes = (uint32_t)bytes;
    if (bytes)
        place->stack = ss_writer_walk(writer);
    atomic_store_explicit(&place[1].address, 0, memory_order_relaxed);
    atomic_store_explicit(&place->address, address, memory_order_release);
}

SS_INLINE bool ss_try_to_wait(uint64_t address, size_t bytes)
{
    ss_writer *writer = ss_own_writer;
    if (SS_UNLIKELY(!writer || writer->next_waiting == writer->end_of_waiting || !ss_writer_claim(writer)))
        return false;
    bool is_current = atomic_load_explicit(&ss_admitted_session, memory_order_acquire) == writer->session_number;
    if (SS_LIKELY(is_current))
        ss_let_wait(writer, address, bytes);
    ss_writer_leave(writer);
    return is_current;
}

SS_INLINE void ss_record_cpu_alloc(const void *address, size_t bytes)
{
    if (SS_UNLIKELY(!ss_may_wait(bytes) || !ss_try_to_wait((uintptr_t)address, bytes)))
        ss_write_cpu_alloc((uintptr_t)address, bytes);
}

SS_INLINE void ss_record_cpu_free(const void *address)
{
    ss_tell_watches_of_free((uintptr_t)address);
    if (SS_UNLIKELY(!ss_try_to_wait((uintptr_t)address, 0)))
        ss_write_cpu_free((uintptr_t)address);
}

#endif
