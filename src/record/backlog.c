#include "record/backlog.h"

#include "record/encoder.h"

/* An allocation and the unseen free before it, with every number at its longest. */
enum { ROOM_PER_BLOCK = 64 };
enum { FEWEST_PLACES = 128 };

SS_HOT void ss_backlog_close(ss_writer *writer)
{
    ss_session *session = writer->session;
    ss_lock_state(session);
    session->backlog.is_open = false;
    writer->position = session->backlog.position;
    ss_unlock_state(session);
    writer->next_waiting = writer->end_of_waiting = NULL;
}

SS_HOT bool ss_backlog_open(ss_writer *writer)
{
    ss_session *session = writer->session;
    if (writer->depth || atomic_load_explicit(&session->native_depth, memory_order_relaxed) ||
        !ss_make_room(writer, FEWEST_PLACES * (size_t)ROOM_PER_BLOCK) || ss_write_position_room(&writer->position) <= 0)
        return false;
    ss_backlog *backlog = &session->backlog;
    ss_lock_state(session);
    if (!backlog->is_open) {
        backlog->is_open = true;
        backlog->position = writer->position;
        backlog->written = 0;
        backlog->looked_at = ss_clock_now(&session->clock);
        writer->next_waiting = &backlog->blocks[1];
        atomic_store_explicit(&writer->next_waiting->address, 0, memory_order_relaxed);
        writer->end_of_waiting =
            writer->next_waiting + SS_MIN(ss_write_position_room(&writer->position) / ROOM_PER_BLOCK, SS_BACKLOG_SIZE);
    }
    ss_unlock_state(session);
    return writer->next_waiting != NULL;
}
