/* backlog.h - at level `light`, the training thread's frees and small allocations wait here, to be written many at
 * once.
 *
 * Entered one by one, each would find the ledger and its code gone from the processor's caches. They read no clock
 * either, but are spread evenly over the time in which they came.
 *
 * While the backlog is open it has the thread's write position, with room for all that can wait. So whoever takes the
 * state lock can write it out, and does, which keeps all threads' events in order. The thread takes its write position
 * back for any other event. */
#ifndef SS_RECORD_STORE_BACKLOG_H
#define SS_RECORD_STORE_BACKLOG_H

#include "record/os/clock.h"
#include "record/store/state.h"

/* A kill loses what waits, so a block that could be its cause never does. */
enum { SS_BACKLOG_SIZE = 255, SS_LARGEST_BUFFERED_BLOCK = 64 * 1024 };

typedef struct ss_buffered_block {
    _Atomic uint64_t address; /* stored last; 0 in the place after the latest */
    uint32_t bytes;           /* 0 for a free */
    uint32_t stack;
} ss_buffered_block;

/* Under the state lock, but for the thread's adding. */
typedef struct ss_backlog {
    bool is_open;
    ss_write_position position;
    size_t written; /* places */
    int64_t looked_at;
    ss_buffered_block blocks[SS_BACKLOG_SIZE + 2]; /* places count from 1, and the first stays empty */
} ss_backlog;

/* Turns the buffered blocks into events and ledger entries. The caller holds the state lock. */
void ss_backlog_write(ss_backlog *backlog, ss_state *state, const ss_clock *clock);

#endif
