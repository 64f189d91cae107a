/* tail.h - the pool of chunks that threads write into. It is a mapped file, so the latest events survive a kill. */
#ifndef SS_RECORD_TAIL_H
#define SS_RECORD_TAIL_H

#include "capture/format.h"
#include "record/mapped_file.h"

#include <pthread.h>

enum { SS_MAX_CHUNKS = 4096 };

typedef enum ss_chunk_state { SS_CHUNK_FREE, SS_CHUNK_IN_USE, SS_CHUNK_FULL } ss_chunk_state;

typedef struct ss_tail {
    pthread_mutex_t lock;
    pthread_cond_t filled, freed;
    ss_mapped_file file;
    uint64_t serial;
    size_t chunk_count, full_count;
    size_t batch_chunks, most_full; /* fewer under a small size cap */
    bool closing, nudged;
    uint8_t states[SS_MAX_CHUNKS];
    uint16_t drained[SS_MAX_CHUNKS]; /* bytes of pattern that are already in a segment */
} ss_tail;

/* What a chunk held at a cut. */
typedef struct ss_piece {
    size_t index;
    uint32_t commit;
    uint16_t drained;
    bool full;
} ss_piece;

ss_status ss_tail_create(ss_tail *tail, const char *folder, int64_t max_size, ss_error *err);
/* How many chunks may wait for the disk under that cap, and applying it. */
size_t ss_tail_most_full(int64_t max_size);
void ss_tail_fit(ss_tail *tail, int64_t max_size);
ss_chunk *ss_tail_chunk(const ss_tail *tail, size_t index);

/* A free chunk, now the thread's. Waits a bounded time when the disk has fallen behind. */
ss_status ss_tail_take(ss_tail *tail, uint32_t thread, int64_t begin, ss_chunk **out, ss_error *err);
/* The thread will write no more into it. */
void ss_tail_retire(ss_tail *tail, const ss_chunk *chunk);

/* For the drain thread. Waits until a batch's worth is full, the time is up or the tail is closing. */
typedef enum ss_tail_news { SS_TAIL_QUIET, SS_TAIL_FILLED, SS_TAIL_CLOSING } ss_tail_news;
ss_tail_news ss_tail_wait(ss_tail *tail, int milliseconds);
/* Ends that wait early. */
void ss_tail_nudge(ss_tail *tail);
void ss_tail_close(ss_tail *tail);
/* Notes how far every chunk has been written. `pieces` has room for SS_MAX_CHUNKS. Returns their number. */
size_t ss_tail_cut(ss_tail *tail, ss_piece *pieces);
/* The pieces are safely in a segment, and `batches` have been written in all. */
void ss_tail_drained(ss_tail *tail, const ss_piece *pieces, size_t count, uint64_t batches);

#endif
