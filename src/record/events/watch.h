/* watch.h - finds which operator changes a watched tensor, by taking a checksum when each operator begins and ends.
 *
 * Any thread may call these, but not while it has entered its writer. Only memory inside a block of the ledger can be
 * watched, because we then hear of its free in time. */
#ifndef SS_RECORD_EVENTS_WATCH_H
#define SS_RECORD_EVENTS_WATCH_H

#include "base/error.h"
#include "record/events/operator_facts.h"
#include "record/events/view.h"

#include <stdatomic.h>

typedef struct ss_watch_request {
    ss_view view;
    const char *description; /* see capture/watch_note.h */
    /* For a tensor on borrowed memory: where its storage keeps the data pointer, `storage_address`. Otherwise NULL. If
     * that word changes, the memory may have been freed without our seeing it. The word must outlive the watch. */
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
/* Says that watches will be added later, so that operators keep coming here even while there is none. */
void ss_watch_expect(void);
bool ss_watch_is_expected(void);
void ss_watch_stop_all(void);
/* Before the host's block at `address` is released. */
void ss_watch_block_freed(uint64_t address);

/* These do the same as their ss_record_ counterparts in operators.h and ranges.h, and also check the watches. */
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
