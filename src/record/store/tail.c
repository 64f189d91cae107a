#include "record/store/tail.h"

#include "base/system_time.h"
#include "base/vec.h"
#include "capture/losses.h"

#include <sys/resource.h>

enum {
    CHUNKS_PER_BATCH = 32,  /* a batch starts with cold caches, so larger ones cost less for each event */
    MOST_FULL_CHUNKS = 384, /* 12 MiB */
    FEW_CHUNKS = 4096
};

static const int64_t longest_wait_ns = INT64_C(5000000000);

static size_t offset_of(size_t index)
{
    return sizeof(ss_tail_header) + index * sizeof(ss_chunk);
}

size_t ss_tail_most_full(int64_t max_size)
{
    return SS_MIN((size_t)max_size / 8 / SS_CHUNK_SIZE, (size_t)MOST_FULL_CHUNKS);
}

void ss_tail_fit(ss_tail *tail, int64_t max_size)
{
    pthread_mutex_lock(&tail->lock);
    tail->most_full = ss_tail_most_full(max_size);
    tail->batch_chunks = SS_MIN(tail->most_full / 4, (size_t)CHUNKS_PER_BATCH);
    if (tail->full_count >= tail->batch_chunks)
        pthread_cond_signal(&tail->filled);
    pthread_mutex_unlock(&tail->lock);
}

ss_status ss_tail_create(ss_tail *tail, const char *folder, int64_t max_size, ss_error *err)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&tail->filled, &monotonic);
    pthread_cond_init(&tail->freed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&tail->lock, NULL);
    ss_tail_fit(tail, max_size);
    struct rlimit addresses; /* reserved addresses count towards this limit too */
    size_t chunks =
        getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur == RLIM_INFINITY ? SS_MAX_CHUNKS : FEW_CHUNKS;
    return ss_mapped_file_create(&tail->file, folder, SS_TAIL_FILE, (chunks + 2) * SS_CHUNK_SIZE, err);
}

ss_chunk *ss_tail_chunk(const ss_tail *tail, size_t index)
{
    return (ss_chunk *)(tail->file.bytes + offset_of(index));
}

static struct timespec deadline_in(int64_t nanoseconds)
{
    int64_t when = ss_system_time(CLOCK_MONOTONIC) + nanoseconds;
    return (struct timespec){when / 1000000000, when % 1000000000};
}

static bool await_room(ss_tail *tail, int64_t patience, bool *waited)
{
    /* A small tail can fill before a busy machine has woken the drain thread, so then wait longer. */
    struct timespec deadline = deadline_in(tail->most_full < CHUNKS_PER_BATCH ? longest_wait_ns : SS_MAX(patience, 0));
    while (tail->full_count >= tail->most_full && !tail->is_stuck && !tail->is_interrupted) {
        *waited = true;
        if (pthread_cond_timedwait(&tail->freed, &tail->lock, &deadline) != 0)
            break;
    }
    return tail->full_count < tail->most_full;
}

/* Picks the lowest free chunk, so that the same few pages are used over and over. */
static ss_status find_free(ss_tail *tail, size_t *index, ss_error *err)
{
    const uint8_t *found = memchr(tail->states, SS_CHUNK_FREE, tail->chunk_count);
    *index = found ? (size_t)(found - tail->states) : tail->chunk_count;
    if (found)
        return SS_OK;
    if (*index == SS_MAX_CHUNKS || offset_of(*index + 2) > tail->file.limit)
        return ss_fail(err, SS_ERR_LIMIT, "more than %zu threads are running operators", *index - tail->full_count);
    SS_TRY(ss_mapped_file_grow(&tail->file, offset_of(*index + 1), err));
    tail->chunk_count++;
    return SS_OK;
}

/* Other threads keep writing into their chunks. Those events would mislead without the discarded ones, so readers are
 * told to stop at the present commit. */
static void interrupt(ss_tail *tail, const ss_error *why)
{
    for (size_t i = 0; i < tail->chunk_count; i++)
        if (tail->states[i] == SS_CHUNK_IN_USE)
            ss_tail_chunk(tail, i)->last_commit = SS_HAS_LAST_COMMIT | atomic_load(&ss_tail_chunk(tail, i)->commit);
    tail->interruption = *why;
    tail->is_interrupted = tail->nudged = true;
    pthread_cond_signal(&tail->filled);
    pthread_cond_broadcast(&tail->freed);
}

ss_chunk *ss_tail_take(ss_tail *tail, uint32_t thread, int64_t begin, int64_t patience, bool *waited)
{
    pthread_mutex_lock(&tail->lock);
    *waited = false;
    size_t index = 0;
    ss_error err;
    ss_status status = await_room(tail, patience, waited)
                           ? find_free(tail, &index, &err)
                           : ss_fail(&err, SS_ERR_IO, "the disk that holds %s cannot keep up", tail->file.path);
    if (status != SS_OK && !tail->is_interrupted)
        interrupt(tail, &err);
    ss_chunk *chunk = tail->is_interrupted ? NULL : ss_tail_chunk(tail, index);
    if (chunk) {
        tail->states[index] = SS_CHUNK_IN_USE;
        tail->drained[index] = 0;
        atomic_store(&chunk->commit, 0);
        chunk->thread = thread;
        chunk->begin = begin;
        chunk->last_commit = 0;
        atomic_store(&chunk->serial, ++tail->serial);
    }
    pthread_mutex_unlock(&tail->lock);
    return chunk;
}

void ss_tail_retire(ss_tail *tail, const ss_chunk *chunk)
{
    pthread_mutex_lock(&tail->lock);
    tail->states[chunk - ss_tail_chunk(tail, 0)] = SS_CHUNK_FULL;
    if (++tail->full_count == tail->batch_chunks)
        pthread_cond_signal(&tail->filled);
    pthread_mutex_unlock(&tail->lock);
}

ss_tail_news ss_tail_wait(ss_tail *tail, int64_t nanoseconds, bool is_stuck)
{
    struct timespec deadline = deadline_in(nanoseconds);
    pthread_mutex_lock(&tail->lock);
    tail->is_stuck = is_stuck;
    if (is_stuck)
        pthread_cond_broadcast(&tail->freed);
    while (!tail->closing && (is_stuck || (!tail->nudged && tail->full_count < tail->batch_chunks)))
        if (pthread_cond_timedwait(&tail->filled, &tail->lock, &deadline) != 0)
            break;
    tail->nudged = false;
    ss_tail_news news = tail->full_count >= tail->batch_chunks ? SS_TAIL_FILLED : SS_TAIL_QUIET;
    if (tail->closing)
        news = SS_TAIL_CLOSING;
    pthread_mutex_unlock(&tail->lock);
    return news;
}

void ss_tail_nudge(ss_tail *tail)
{
    pthread_mutex_lock(&tail->lock);
    tail->nudged = true;
    pthread_cond_signal(&tail->filled);
    pthread_mutex_unlock(&tail->lock);
}

void ss_tail_close(ss_tail *tail)
{
    pthread_mutex_lock(&tail->lock);
    tail->closing = true;
    pthread_cond_signal(&tail->filled);
    pthread_mutex_unlock(&tail->lock);
}

size_t ss_tail_cut(ss_tail *tail, ss_piece *pieces)
{
    size_t count = 0;
    pthread_mutex_lock(&tail->lock);
    for (size_t i = 0; i < tail->chunk_count; i++)
        if (tail->states[i] != SS_CHUNK_FREE)
            pieces[count++] = (ss_piece){i, ss_chunk_commit(ss_tail_chunk(tail, i)), tail->drained[i],
                                         tail->states[i] == SS_CHUNK_FULL};
    pthread_mutex_unlock(&tail->lock);
    return count;
}

static void set_free(ss_tail *tail, size_t index)
{
    atomic_store(&ss_tail_chunk(tail, index)->serial, 0);
    tail->states[index] = SS_CHUNK_FREE;
    tail->full_count--;
}

void ss_tail_drained(ss_tail *tail, const ss_piece *pieces, size_t count, uint64_t batches)
{
    pthread_mutex_lock(&tail->lock);
    atomic_store(&((ss_tail_header *)tail->file.bytes)->batches, batches);
    for (const ss_piece *piece = pieces; piece < pieces + count; piece++) {
        tail->drained[piece->index] = (uint16_t)piece->commit;
        if (piece->full)
            set_free(tail, piece->index);
    }
    pthread_cond_broadcast(&tail->freed);
    pthread_mutex_unlock(&tail->lock);
}

bool ss_tail_interruption(ss_tail *tail, ss_error *why)
{
    pthread_mutex_lock(&tail->lock);
    bool is_interrupted = tail->is_interrupted;
    if (is_interrupted)
        *why = tail->interruption;
    pthread_mutex_unlock(&tail->lock);
    return is_interrupted;
}

void ss_tail_resume(ss_tail *tail, uint64_t batches)
{
    pthread_mutex_lock(&tail->lock);
    atomic_store(&((ss_tail_header *)tail->file.bytes)->batches, batches);
    for (size_t i = 0; i < tail->chunk_count; i++) {
        ss_tail_chunk(tail, i)->last_commit = 0;
        if (tail->states[i] == SS_CHUNK_FULL)
            set_free(tail, i);
    }
    tail->is_interrupted = false;
    pthread_mutex_unlock(&tail->lock);
}
