/* event_list.h - events held in memory, for files in which a later row changes an earlier event.
 *
 * For example, a free can reveal a block that was there from the start, or show that one block was really two. Events
 * of equal time keep the order in which they were added. A zeroed list is valid and empty. Running out of memory is
 * reported by ss_event_list_attach(). */
#ifndef SS_READ_EVENT_LIST_H
#define SS_READ_EVENT_LIST_H

#include "read/store/store.h"

/* No device is near this, and sums of such sizes cannot overflow. Readers treat a larger size as damage. */
#define SS_MAX_BLOCK_BYTES ((int64_t)1 << 46)

typedef struct ss_listed_event {
    ss_event event;
    uint64_t order;
} ss_listed_event;

typedef struct ss_event_list {
    SS_VEC(ss_listed_event) events;
    ss_listed_event spare; /* index 0, which a failed addition returns */
    bool failed;
} ss_event_list;

/* Returns the event's index, from 1. That is also the id given to an ALLOC, a BEGIN or a MARK. An ALLOC may state its
 * owner and label. */
size_t ss_event_list_add(ss_event_list *list, ss_event event);
/* An ALLOC that comes before all other events, whatever its time. Segments come before their blocks. */
size_t ss_event_list_add_earlier(ss_event_list *list, ss_event event);
/* Frees the block with the time, thread and reserved total of `like`. */
void ss_event_list_free(ss_event_list *list, size_t block, const ss_event *like);
/* Makes the block's last `bytes` a block of its own, allocated at the same moment, and returns that. */
size_t ss_event_list_split(ss_event_list *list, size_t block, int64_t bytes);
/* Valid until the next addition. */
ss_event *ss_event_list_at(ss_event_list *list, size_t index);

/* Makes the events the process's source and sets its span. The list is empty afterwards, even on failure. */
ss_status ss_event_list_attach(ss_event_list *list, ss_process *process, ss_error *err);
/* An alternative for a list of only ALLOC and FREE: copies them to a store whose other records start at `begin`. */
ss_status ss_event_list_store_blocks(ss_event_list *list, ss_store *store, ss_time begin, ss_error *err);
void ss_event_list_release(ss_event_list *list);

/* Memory that a file gives only as a total. Made-up blocks represent it, and the newest is freed first. */
typedef struct ss_unlisted {
    SS_VEC(size_t) blocks;
    int64_t bytes;
    bool started; /* what the first total holds was there before the record */
} ss_unlisted;

/* Allocates or frees blocks so that the total becomes `bytes`. They get the time and device of `like`. */
void ss_unlisted_resize(ss_unlisted *unlisted, ss_event_list *list, int64_t bytes, const ss_event *like);

#endif
