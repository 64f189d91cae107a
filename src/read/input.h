/* input.h - the bytes of a file as a stream, plain or compressed by gzip or zstd, with or without a byte-order mark.
 *
 * Text that starts with a UTF-16 mark comes out as UTF-8. Pipes work, since nothing seeks. Failure is sticky: reads
 * return 0, and ss_input_check() says why. Messages leave the path to the caller. */
#ifndef SS_READ_INPUT_H
#define SS_READ_INPUT_H

#include "base/buffer.h"
#include "base/vec.h"

#include <pthread.h>

enum {
    SS_INPUT_HEAD = 64 << 10,
    /* Compressed data may expand this many times, once past the allowance. Real traces stay under 40. */
    SS_INPUT_MAX_EXPANSION = 500,
    SS_INPUT_ALLOWANCE = 64 << 20
};

typedef struct ss_input ss_input;

/* How far the reading of one trace has come, summed over the threads that read it. */
typedef struct ss_progress {
    void (*report)(void *context, uint64_t done, uint64_t total); /* may be NULL */
    void *context;
    pthread_mutex_t lock;
    uint64_t done, total; /* bytes on disk */
} ss_progress;

/* `progress` may be NULL. */
ss_status ss_input_open(const char *path, ss_progress *progress, ss_input **out, ss_error *err);
/* Borrows the bytes. */
ss_status ss_input_over(const void *bytes, size_t length, ss_input **out, ss_error *err);
/* Accepts NULL. */
void ss_input_close(ss_input *input);

/* The first SS_INPUT_HEAD bytes, or all if there are fewer, with a NUL after them. Reading still starts at the first.
 */
const char *ss_input_head(const ss_input *input, size_t *length);
/* Fewer than `size` only at the end. */
size_t ss_input_read(ss_input *input, void *bytes, size_t size);
/* Keeps only the last `kept` bytes of the window and reads up to `size` more behind them, leaving room for `padding`.
 * Returns where the kept bytes start, which is near the front; NULL when memory runs out. */
uint8_t *ss_input_slide(ss_input *input, ss_buffer *window, size_t kept, size_t size, size_t padding);
/* Appends all that is left, and refuses more than `limit` bytes. */
ss_status ss_input_read_all(ss_input *input, size_t limit, ss_buffer *out, ss_error *err);

/* Fails when the stream ended on a system error or a limit. */
ss_status ss_input_check(const ss_input *input, ss_error *err);
/* Why the stream ended early, as a clause for ss_process_add_flaw(). What was read before is usable. NULL when it did
 * not end early. */
const char *ss_input_flaw(const ss_input *input);

#endif
