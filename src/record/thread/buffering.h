/* buffering.h - the training thread's side of the backlog (store/backlog.h). Adding a block takes no lock and reads no
 * clock. */
#ifndef SS_RECORD_THREAD_BUFFERING_H
#define SS_RECORD_THREAD_BUFFERING_H

#include "record/thread/writer.h"

/* Hands the write position of an entered writer to the backlog. False when blocks cannot be buffered now. */
bool ss_start_buffering(ss_writer *writer);

static inline bool ss_is_bufferable(size_t bytes)
{
    return bytes - 1 < SS_LARGEST_BUFFERED_BLOCK;
}

/* The backlog must have room. `bytes` is 0 for a free. */
SS_INLINE void ss_buffer_block(ss_writer *writer, uint64_t address, size_t bytes)
{
    ss_buffered_block *place = writer->next_buffered++;
    place->bytes = (uint32_t)bytes;
    if (bytes)
        place->stack = ss_writer_walk(writer);
    atomic_store_explicit(&place[1].address, 0, memory_order_relaxed);
    atomic_store_explicit(&place->address, address, memory_order_release);
}

SS_INLINE bool ss_try_to_buffer(uint64_t address, size_t bytes)
{
    ss_writer *writer = ss_own_writer;
    if (SS_UNLIKELY(!writer || writer->next_buffered == writer->end_of_buffer || !ss_writer_claim(writer)))
        return false;
    bool is_current = atomic_load_explicit(&ss_admitted_session, memory_order_acquire) == writer->session_number;
    if (SS_LIKELY(is_current))
        ss_buffer_block(writer, address, bytes);
    ss_writer_leave(writer);
    return is_current;
}

#endif
