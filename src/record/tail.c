#include "record/tail.h"

#include <time.h>

enum {
    CHUNKS_PER_BATCH = 32, /* each batch finds its code and buffers cold, which is much of its cost */
    MAX_BACKLOG = 384,     /* 12 MiB */
    LONGEST_WAIT_MS = 5000
};

static size_t offset_of(size_t index)
{
    return sizeof(ss_tail_header) + index * sizeof(ss_chunk);
}

size_t ss_tail_most_full(int64_t max_size)
{
    size_t eighth = (size_t)max_size / 8 / SS_CHUNK_SIZE;
    return eighth < MAX_BACKLOG ? eighth : MAX_BACKLOG;
}

void ss_tail_fit(ss_tail *tail, int64_t max_size)
{
    pthread_mutex_lock(&tail->lock);
    tail->most_full = ss_tail_most_full(max_size);
    tail->batch_chunks = tail->most_full / 4 < CHUNKS_PER_BATCH ? tail->most_full / 4 : CHUNKS_PER_BATCH;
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
    return ss_mapped_file_create(&tail->file, folder, SS_TAIL_FILE, (size_t)(SS_MAX_CHUNKS + 2) * SS_CHUNK_SIZE, err);
}

ss_chunk *ss_tail_chunk(const ss_tail *tail, size_t index)
{
    return (ss_chunk *)(tail->file.bytes + offset_of(index));
}

static struct timespec deadline_in(int milliseconds)
{
    struct timespec when;
    clock_gettime(CLOCK_MONOTONIC, &when);
    long nanoseconds = when.tv_nsec + milliseconds % 1000 * 1000000L;
    when.tv_sec += milliseconds / 1000 + nanoseconds / 1000000000;
    when.tv_nsec = nanoseconds % 1000000000;
    return when;
}

/* The lowest free one, so that the same few pages are used over and over. */
static ss_status find_free(ss_tail *tail, size_t *index, ss_error *err)
{
    struct timespec deadline = deadline_in(LONGEST_WAIT_MS);
    while (tail->full_count >= tail->most_full)
        if (pthread_cond_timedwait(&tail->freed, &tail->lock, &deadline) != 0)
            return ss_fail(err, SS_ERR_IO, "the disk that holds %s cannot keep up", tail->file.path);
    for (*index = 0; *index < tail->chunk_count; ++*index)
        if (tail->states[*index] == SS_CHUNK_FREE)
            return SS_OK;
    if (*index == SS_MAX_CHUNKS)
        return ss_fail(err, SS_ERR_LIMIT, "more than %d threads are running operators", SS_MAX_CHUNKS - MAX_BACKLOG);
    SS_TRY(ss_mapped_file_grow(&tail->file, offset_of(*index + 1), err));
    tail->chunk_count++;
    return SS_OK;
}

ss_status ss_tail_take(ss_tail *tail, uint32_t thread, int64_t begin, ss_chunk **out, ss_error *err)
{
    pthread_mutex_lock(&tail->lock);
    size_t index = 0;
    ss_status status = find_free(tail, &index, err);
    if (status == SS_OK) {
        tail->states[index] = SS_CHUNK_IN_USE;
        tail->drained[index] = 0;
        ss_chunk *chunk = *out = ss_tail_chunk(tail, index);
        atomic_store(&chunk->commit, 0);
        chunk->thread = thread;
        chunk->begin = begin;
        atomic_store(&chunk->serial, ++tail->serial);
    }
    pthread_mutex_unlock(&tail->lock);
    return status;
}

void ss_tail_retire(ss_tail *tail, const ss_chunk *chunk)
{
    pthread_mutex_lock(&tail->lock);
    tail->states[chunk - ss_tail_chunk(tail, 0)] = SS_CHUNK_FULL;
    if (++tail->full_count == tail->batch_chunks)
        pthread_cond_signal(&tail->filled);
    pthread_mutex_unlock(&tail->lock);
}

ss_tail_news ss_tail_wait(ss_tail *tail, int milliseconds)
{
    struct timespec deadline = deadline_in(milliseconds);
    pthread_mutex_lock(&tail->lock);
    while (!tail->closing && !tail->nudged && tail->full_count < tail->batch_chunks)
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
            pieces[count++] = (ss_piece){i, atomic_load(&ss_tail_chunk(tail, i)->commit), tail->drained[i],
                                         tail->states[i] == SS_CHUNK_FULL};
    pthread_mutex_unlock(&tail->lock);
    return count;
}

void ss_tail_drained(ss_tail *tail, const ss_piece *pieces, size_t count, uint64_t batches)
{
    pthread_mutex_lock(&tail->lock);
    atomic_store(&((ss_tail_header *)tail->file.bytes)->batches, batches);
    for (const ss_piece *piece = pieces; piece < pieces + count; piece++) {
        tail->drained[piece->index] = (uint16_t)piece->commit;
        if (piece->full) {
            atomic_store(&ss_tail_chunk(tail, piece->index)->serial, 0);
            tail->states[piece->index] = SS_CHUNK_FREE;
            tail->full_count--;
        }
    }
    pthread_cond_broadcast(&tail->freed);
    pthread_mutex_unlock(&tail->lock);
}
