/* room.h - measures a process's folder and those of its workers, and deletes files to stay under the size cap.
 *
 * It works from the files alone, so a rank and its DataLoader workers can all do this at the same time. */
#ifndef SS_RECORD_SESSION_ROOM_H
#define SS_RECORD_SESSION_ROOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What only the rank knows. Segments are given by their numbers. */
typedef struct ss_room_rules {
    int64_t max_size;
    int64_t largest_tail; /* the most that the tail can grow to between two checks */
    uint32_t first_steps_from, first_steps_to;
    uint32_t peaks[UINT8_MAX + 1]; /* the segment with each device's peak */
} ss_room_rules;

typedef struct ss_room {
    int64_t spare;     /* bytes that can be written before the next deletion */
    int64_t essential; /* bytes on disk that cannot be deleted */
    int64_t rank_need; /* the rank's part of those, with room to grow until the next check */
    size_t running_workers;
} ss_room;

/* What is set aside for a running worker's buffers and logs, which cannot be deleted. */
int64_t ss_room_for_worker(int64_t max_size);
/* `coming` bytes are about to be written. */
ss_room ss_room_make(const char *folder, const ss_room_rules *rules, bool with_workers, int64_t coming);
/* How many of the workers that are enrolled with `folder` are running, and began before this process. */
size_t ss_count_earlier_workers(const char *folder);

#endif
