/* segments.h - the address ranges that one device's allocator has taken from the driver while a history is replayed.
 *
 * An expandable segment may be unmapped in other pieces than it was mapped in, so ranges are split to fit. A range that
 * the history never took was there before it. Each call gets its range as an ALLOC event. */
#ifndef SS_READ_SNAPSHOT_SEGMENTS_H
#define SS_READ_SNAPSHOT_SEGMENTS_H

#include "read/event_list.h"

typedef struct ss_segment_piece {
    uint64_t begin, end;
    size_t event;
} ss_segment_piece;

typedef SS_VEC(ss_segment_piece) ss_segments; /* by address */

void ss_segments_take(ss_segments *segments, ss_event_list *list, const ss_event *range);
void ss_segments_give_back(ss_segments *segments, ss_event_list *list, const ss_event *range);
/* Accounts for a range of the final state. What remains in `segments` afterwards is missing from that state. */
void ss_segments_settle(ss_segments *segments, ss_event_list *list, const ss_event *range);

#endif
