/* backlog.h - at level `light`, buffers the training thread's CPU frees and small allocations, and writes them
 * together.
 *
 * PyTorch evicts the ledger and its code from the processor's caches between two events, so one loop over many events
 * is much cheaper. Most blocks are freed within the same batch, and never reach the ledger. Buffered events read no
 * clock, which would triple the cost of a free. Their times are spread evenly over the interval.
 *
 * While buffering is on, the backlog owns the thread's write position, with space reserved for 255 events. Any thread
 * that takes the state lock writes the backlog out first, which keeps all threads' events in order. The training thread
 * takes its write position back for any other kind of event. */
#ifndef SS_RECORD_STORE_BACKLOG_H
#define SS_RECORD_STORE_BACKLOG_H

#include "record/os/clock.h"
#include "record/store/state.h"

/* Buffered events are lost on SIGKILL. An allocation over 64 KiB may be what causes the kill, so it is written at
 * once. */
enum { SS_BACKLOG_SIZE = 255, SS_LARGEST_BUFFERED_BLOCK = 64 * 1024 };

typedef struct ss_buffered_block {
    _Atomic uint64_t address; /* stored last; a 0 ends the list */
    uint32_t bytes;           /* 0 for a free */
    uint32_t stack;
} ss_buffered_block;

/* The state lock guards it, except that the training thread appends to `blocks` without the lock. */
typedef struct ss_backlog {
    bool is_open;
    ss_write_position position;
    size_t written; /* how many of the blocks have been written out */
    int64_t looked_at;
    ss_buffered_block blocks[SS_BACKLOG_SIZE + 2]; /* places count from 1, and the first stays empty */
} ss_backlog;

/* Turns the buffered blocks into events and ledger entries. The caller holds the state lock. `known` is a number of
 * blocks that are certainly there, and shortens the search for the end. */
void ss_backlog_write(ss_backlog *backlog, size_t known, ss_state *state, const ss_clock *clock);

#endif
