#include "record/thread/buffering.h"

/* The most that one block can need: its allocation, and an unseen free before it. */
enum { ROOM_PER_BLOCK = 64 };
enum { FEWEST_PLACES = 128 };

SS_HOT bool ss_start_buffering(ss_writer *writer)
{
    ss_recording *recording = writer->recording;
    if (writer->innermost != writer->open || atomic_load_explicit(&recording->native_depth, memory_order_relaxed) ||
        !ss_make_room(writer, FEWEST_PLACES * (size_t)ROOM_PER_BLOCK) || ss_write_position_room(&writer->position) <= 0)
        return false;
    ss_backlog *backlog = &recording->backlog;
    ss_lock_state(recording);
    if (!backlog->is_open) {
        backlog->is_open = true;
        backlog->position = writer->position;
        backlog->written = 0;
        backlog->looked_at = ss_clock_now(&recording->clock);
        writer->next_buffered = &backlog->blocks[1];
        atomic_store_explicit(&writer->next_buffered->address, 0, memory_order_relaxed);
        writer->end_of_buffer =
            writer->next_buffered + SS_MIN(ss_write_position_room(&writer->position) / ROOM_PER_BLOCK, SS_BACKLOG_SIZE);
    }
    ss_unlock_state(recording);
    return writer->next_buffered != NULL;
}
