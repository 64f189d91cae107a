/* watch.h - notes which operator changes a watched tensor, by a checksum at each operator's begin and end.
 *
 * Any thread may call these, outside its writer. Only memory inside a block of the ledger can be watched, because its
 * release is then seen beforehand. */
#ifndef SS_RECORD_EVENTS_WATCH_H
#define SS_RECORD_EVENTS_WATCH_H

#include "base/error.h"
#include "record/events/operator_facts.h"
#include "record/events/view.h"

#include <stdatomic.h>

typedef struct ss_watch_request {
    ss_view view;
    const char *description; /* see capture/watch_note.h */
    /* For borrowed memory, the word in which its storage keeps `storage_address`, and otherwise NULL. When the word
     * changes, the memory may have been given back unseen. It must last until the watch is removed. */
    const volatile uint64_t *storage_word;
    uint64_t storage_address;
    int64_t limit; /* changes to note, beside the first NaN and the first infinity */
    bool saves_contents;
} ss_watch_request;

/* *number is 0 when nothing is being recorded. */
SS_API ss_status ss_watch_add(const ss_watch_request *request, int64_t *number, ss_error *err);
/* `is_freed` says that the memory may no longer be read. False when the watch had ended. */
SS_API bool ss_watch_remove(int64_t number, bool is_freed);
SS_API bool ss_watch_is_live(int64_t number);
/* Watches are yet to come, so operators keep coming here even while there is none. */
void ss_watch_expect(void);
bool ss_watch_is_expected(void);
void ss_watch_stop_all(void);
/* Before the host's block at `address` is released. */
void ss_watch_block_freed(uint64_t address);

/* These record as their namesakes in operators.h and ranges.h do, and check the watches. */
void ss_watch_operator_begin(const ss_operator_fact *fact);
void ss_watch_operator_end(const void *key);
uint64_t ss_watch_range_begin(const ss_range_fact *fact);
void ss_watch_range_end(uint64_t id);

extern atomic_bool ss_watching;

static inline void ss_tell_watches_of_free(uint64_t address)
{
    if (SS_UNLIKELY(atomic_load_explicit(&ss_watching, memory_order_relaxed)))
        ss_watch_block_freed(address);
}

#endif
