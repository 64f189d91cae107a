/* owner_log.h - the owner of each block of a process, in the order that a cursor sends their allocations.
 *
 * Only the latest few million are kept in memory; the rest go to a temporary file. A zeroed log is valid and empty. */
#ifndef SS_MODEL_OWNER_LOG_H
#define SS_MODEL_OWNER_LOG_H

#include "base/error.h"
#include "base/map.h"
#include "model/event.h"

typedef struct ss_owner_log {
    SS_VEC(uint8_t) recent;
    uint64_t spilled; /* how many are in the file, which exists only when some are */
    int file;
    /* The sites of blocks that may have leaked, by ss_map_key(stack, device). Set a value to 1 if that site leaks. */
    ss_map sites;
} ss_owner_log;

typedef SS_VEC(ss_owner_log) ss_owner_logs; /* beside a trace's processes */

/* A zeroed reader starts at the first block. */
typedef struct ss_owner_reader {
    uint64_t next;
    uint8_t page[4096];
} ss_owner_reader;

/* Adds a block whose owner is SS_OWNER_OTHER so far. */
ss_status ss_owner_log_add(ss_owner_log *log, uint64_t *place, ss_error *err);
/* With `may_have_leaked`, the owner is SS_OWNER_LEAKED instead if the block's site turns out to leak. */
ss_status ss_owner_log_set(ss_owner_log *log, uint64_t place, const ss_block *block, ss_owner owner,
                           bool may_have_leaked, ss_error *err);
/* Sets the next block's owner. Past the end it changes nothing, as happens when a capture has grown since. */
ss_status ss_owner_log_read(const ss_owner_log *log, ss_owner_reader *reader, ss_block *block, ss_error *err);
void ss_owner_log_release(ss_owner_log *log);

static inline bool ss_owner_is_model_state(uint64_t owner)
{
    return owner >= SS_OWNER_PARAMETER && owner <= SS_OWNER_OPTIMIZER_STATE;
}

#endif
