/* cpu_blocks.h - ss_record_alloc() and ss_record_free() for PyTorch's CPU allocator, short enough to be inline. */
#ifndef SS_RECORD_CPU_BLOCKS_H
#define SS_RECORD_CPU_BLOCKS_H

#include "record/watch.h"
#include "record/writer.h"

/* For blocks that do not wait in the backlog. */
void ss_write_cpu_alloc(ss_writer *writer, uint64_t address, size_t bytes);
void ss_write_cpu_free(ss_writer *writer, uint64_t address);

static inline void ss_tell_watches_of_free(uint64_t address)
{
    if (SS_UNLIKELY(atomic_load_explicit(&ss_watching, memory_order_relaxed)))
        ss_watch_block_freed(address);
}

/* The next place in the backlog, with the time on it, or NULL. */
SS_INLINE ss_waiting_block *ss_place_to_wait(ss_writer *writer)
{
    if (SS_UNLIKELY(writer->next_waiting == writer->end_of_waiting) && !(writer->may_wait && ss_backlog_open(writer)))
        return NULL;
    writer->next_waiting->ticks = ss_clock_ticks();
    return writer->next_waiting++;
}

SS_INLINE void ss_record_cpu_alloc(const void *address, size_t bytes)
{
    ss_writer *writer = ss_writer_visit();
    if (SS_UNLIKELY(!writer))
        return;
    ss_waiting_block *place = SS_LIKELY(bytes - 1 < SS_LARGEST_WAITING_BLOCK) ? ss_place_to_wait(writer) : NULL;
    if (SS_LIKELY(place)) {
        place->bytes = (uint32_t)bytes;
        place->stack = ss_writer_walk(writer);
        atomic_store_explicit(&place->address, (uintptr_t)address, memory_order_release);
    } else {
        ss_write_cpu_alloc(writer, (uintptr_t)address, bytes);
    }
    ss_writer_leave(writer);
}

SS_INLINE void ss_record_cpu_free(const void *address)
{
    ss_tell_watches_of_free((uintptr_t)address);
    ss_writer *writer = ss_writer_visit();
    if (SS_UNLIKELY(!writer))
        return;
    ss_waiting_block *place = ss_place_to_wait(writer);
    if (SS_LIKELY(place)) {
        place->bytes = 0;
        atomic_store_explicit(&place->address, (uintptr_t)address, memory_order_release);
    } else {
        ss_write_cpu_free(writer, (uintptr_t)address);
    }
    ss_writer_leave(writer);
}

#endif
