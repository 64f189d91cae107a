/* output.h - a file that appears whole or not at all.
 *
 * It is written under a temporary name beside its own and renamed once complete. A name that ends in .gz is
 * compressed. "-" is stdout; that, a pipe and a device are written directly. Writers append to `pending` (base/put.h)
 * and call ss_output_drain() after each record. A failure is sticky, and ss_output_close() reports it. */
#ifndef SS_EXPORT_OUTPUT_H
#define SS_EXPORT_OUTPUT_H

#include "base/buffer.h"

#include <limits.h>

enum { SS_OUTPUT_CHUNK = 256 * 1024 };

typedef struct ss_output {
    ss_buffer pending;
    const char *name;         /* as the caller gave it; borrowed */
    char target[PATH_MAX];    /* with links followed */
    char temporary[PATH_MAX]; /* empty when the target is written directly */
    int descriptor;
    int failure;           /* an errno */
    struct gzFile_s *gzip; /* it has a copy of the descriptor */
} ss_output;

/* The open descriptor that a name such as `-` or `/dev/fd/3` stands for, or -1. Its file is never replaced. */
int ss_output_stream(const char *name);

/* Messages name the file. */
ss_status ss_output_open(ss_output *output, const char *name, ss_error *err);
/* With SS_OK, gives the file its name. With a failure, removes the unfinished file and returns that failure. */
ss_status ss_output_close(ss_output *output, ss_status status, ss_error *err);

void ss_output_flush(ss_output *output);

/* False once writing has failed, so that a writer can stop early. */
static inline bool ss_output_drain(ss_output *output)
{
    if (output->pending.length >= SS_OUTPUT_CHUNK)
        ss_output_flush(output);
    return !output->failure && !output->pending.failed;
}

/* A seal tells the files that stepscope wrote from the user's own, in any format. Editing a file breaks its seal.
 * Seal a file after the last write. That does as much as the file system allows. */
void ss_seal(int descriptor);
bool ss_is_own_output(const char *path);

#endif
