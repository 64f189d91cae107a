/* growth.h - asks the ledger which sites keep growing, so that their holders are looked for only then. */
#ifndef SS_RECORD_EVENTS_GROWTH_H
#define SS_RECORD_EVENTS_GROWTH_H

#include "base/error.h"
#include "base/terms.h"
#include "base/vec.h"

typedef struct ss_watched_site {
    int64_t bytes, blocks; /* at the latest check */
    int64_t most_bytes, blocks_at_most;
    bool swells; /* its latest high had no more blocks than the one before: one block is growing */
    int64_t searched_at, searched_bytes; /* set by the caller: the time of its last search, and most_bytes then */
    uint32_t stack;
    uint32_t highs; /* checks, after the first, at which it held more than ever before */
    ss_device device;
} ss_watched_site;

/* Indexed by the ledger's site numbers, so it is valid for one recording. A zeroed one is empty. */
typedef SS_VEC(ss_watched_site) ss_growth_watch;

typedef struct ss_found_block {
    uint64_t id;
    int64_t bytes;
    uint32_t site;
} ss_found_block;

/* Brings the watch up to date. False when there is no recording, or memory runs out. */
SS_API bool ss_growth_check(ss_growth_watch *watch);
/* The live block that starts at `address`; its id is 0 when there is none. */
SS_API ss_found_block ss_growth_find_block(ss_device device, uint64_t address);

#endif
