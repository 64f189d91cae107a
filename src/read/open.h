/* open.h - opens a path as a trace, choosing the reader by content and not by name. */
#ifndef SS_READ_OPEN_H
#define SS_READ_OPEN_H

#include "model/trace.h"

typedef struct ss_open_options {
    /* Called now and then during a long read, from one thread at a time. May be NULL. */
    void (*progress)(void *context, uint64_t done, uint64_t total);
    void *context;
    const char *run; /* of several runs in a capture, the one to read; NULL for the latest */
} ss_open_options;

/* Opens the paths as one trace. What was cut short or damaged opens as far as it is intact, with flaws on its
 * processes. On failure *out is NULL and the message starts with the path. `options` may be NULL. */
ss_status ss_trace_open(const char *const *paths, size_t path_count, const ss_open_options *options, ss_trace **out,
                        ss_error *err);
/* Opens a trace of device activity alone, and adds its runtime calls and device work to the events of `host`. */
ss_status ss_device_trace_join(ss_process *host, const char *path, ss_error *err);

#endif
