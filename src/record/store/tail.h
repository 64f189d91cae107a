/* tail.h - the pool of chunks that threads write into. It is a mapped file, so the latest events survive a kill.
 *
 * Threads are never stopped for a copy. Each stores its chunk's `commit` after an event, and the drain thread copies
 * only what is committed. So recording an operator takes no lock and no fence.
 *
 * When a thread can get no chunk, the tail is interrupted. What the chunks hold at that moment is kept. Later events
 * are discarded until the drain thread resumes the tail with a keyframe. */
#ifndef SS_RECORD_STORE_TAIL_H
#define SS_RECORD_STORE_TAIL_H

#include "capture/format.h"
#include "record/os/mapped_file.h"

#include <pthread.h>

enum { SS_MAX_CHUNKS = 16384 };

typedef enum ss_chunk_state { SS_CHUNK_FREE, SS_CHUNK_IN_USE, SS_CHUNK_FULL } ss_chunk_state;

typedef struct ss_tail {
    pthread_mutex_t lock;
    pthread_cond_t filled, freed;
    ss_mapped_file file;
    uint64_t serial;
    size_t chunk_count, full_count;
    size_t batch_chunks, most_full; /* fewer under a small size cap */
    bool closing, nudged;
    bool is_stuck; /* the drain thread cannot write now, so threads should not wait for it */
    atomic_bool is_interrupted;
    ss_error interruption; /* why */
    uint8_t states[SS_MAX_CHUNKS];
    uint16_t drained[SS_MAX_CHUNKS]; /* bytes of pattern that are already in a segment */
} ss_tail;

/* How much of a chunk was committed when the drain thread looked. */
typedef struct ss_piece {
    size_t index;
    uint32_t commit;
    uint16_t drained;
    bool full;
} ss_piece;

ss_status ss_tail_create(ss_tail *tail, const char *folder, int64_t max_size, ss_error *err);
/* How many full chunks may wait for the disk under that size cap. ss_tail_fit() sets the tail's limits to match. */
size_t ss_tail_most_full(int64_t max_size);
void ss_tail_fit(ss_tail *tail, int64_t max_size);
ss_chunk *ss_tail_chunk(const ss_tail *tail, size_t index);

/* Gives the thread a free chunk; NULL when the tail is interrupted. When the disk has fallen behind, it waits for up to
 * `patience` nanoseconds. Under a small size cap it waits for up to 5 s. */
ss_chunk *ss_tail_take(ss_tail *tail, uint32_t thread, int64_t begin, int64_t patience, bool *waited);
/* The thread will write no more into it. */
void ss_tail_retire(ss_tail *tail, const ss_chunk *chunk);

/* The rest is for the drain thread. This waits until enough chunks for a batch are full, the time is up or the tail is
 * closing. With `is_stuck`, full chunks do not end the wait. */
typedef enum ss_tail_news { SS_TAIL_QUIET, SS_TAIL_FILLED, SS_TAIL_CLOSING } ss_tail_news;
ss_tail_news ss_tail_wait(ss_tail *tail, int64_t nanoseconds, bool is_stuck);
/* Ends that wait early. Any thread may call it. */
void ss_tail_nudge(ss_tail *tail);
void ss_tail_close(ss_tail *tail);
/* Notes how far every chunk has been written. `pieces` has room for SS_MAX_CHUNKS. Returns their number. */
size_t ss_tail_cut(ss_tail *tail, ss_piece *pieces);
/* Call it once the pieces are in a segment. It frees the full chunks. `batches` counts all batches so far. */
void ss_tail_drained(ss_tail *tail, const ss_piece *pieces, size_t count, uint64_t batches);
/* Whether the tail is interrupted, and if so why. */
bool ss_tail_interruption(ss_tail *tail, ss_error *why);
/* Gives out chunks again. Readers ignore the tail until they have seen that many batches. */
void ss_tail_resume(ss_tail *tail, uint64_t batches);

#endif
