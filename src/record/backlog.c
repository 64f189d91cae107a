#include "record/backlog.h"

#include "record/block_events.h"

/* An allocation and the unseen free before it, with every number at its longest. */
enum { ROOM_PER_BLOCK = 64 };

SS_HOT void ss_backlog_write(ss_session *session)
{
    ss_backlog *backlog = &session->backlog;
    const ss_clock_line *line = atomic_load_explicit(&session->clock.line, memory_order_acquire);
    ss_pen pen = backlog->pen;
    ss_waiting_block *block = backlog->unwritten;
    for (uint64_t address; (address = atomic_load_explicit(&block->address, memory_order_acquire)); block++) {
        atomic_store_explicit(&block->address, 0, memory_order_relaxed);
        ss_block_fact fact = {.address = address, .bytes = block->bytes, .reserved = -1};
        int64_t time = ss_clock_line_at(line, block->ticks);
        if (fact.bytes)
            ss_write_alloc(session, &pen, fact, block->stack, time);
        else
            ss_write_free(session, &pen, fact, time);
    }
    ss_commit(&pen);
    backlog->unwritten = block;
    backlog->pen = pen;
}

SS_HOT void ss_backlog_close(ss_writer *writer)
{
    ss_session *session = writer->session;
    ss_lock_state(session);
    session->backlog.is_open = false;
    writer->pen = session->backlog.pen;
    ss_unlock_state(session);
    writer->next_waiting = writer->end_of_waiting = NULL;
}

SS_HOT bool ss_backlog_open(ss_writer *writer)
{
    if (writer->next_waiting)
        ss_backlog_close(writer);
    ss_session *session = writer->session;
    if (writer->depth || atomic_load_explicit(&session->native_depth, memory_order_relaxed) ||
        !atomic_load_explicit(&session->clock.line, memory_order_relaxed) ||
        !ss_make_room(writer, SS_BACKLOG_SIZE / 8 * (size_t)ROOM_PER_BLOCK))
        return false;
    ss_backlog *backlog = &session->backlog;
    ss_lock_state(session);
    if (!backlog->is_open) {
        backlog->is_open = true;
        backlog->pen = writer->pen;
        backlog->unwritten = writer->next_waiting = backlog->blocks;
        writer->end_of_waiting =
            backlog->blocks + SS_MIN(ss_pen_room(&writer->pen) / ROOM_PER_BLOCK, (size_t)SS_BACKLOG_SIZE);
    }
    ss_unlock_state(session);
    return writer->next_waiting != NULL;
}
