/* usage.h - the process's resident memory and open descriptors, cheaply enough to read at every step. */
#ifndef SS_RECORD_OS_USAGE_H
#define SS_RECORD_OS_USAGE_H

#include "base/error.h"
#include "steps/slice.h"

#include <stddef.h>
#include <sys/types.h>

/* A zeroed one is valid. */
typedef struct ss_usage_meter {
    int64_t mapped_pages, shared_rss; /* as last read */
    bool files_are_shared_memory;     /* our own are on a tmpfs */
    int64_t steps, step_time, read_step, read_time;
} ss_usage_meter;

void ss_usage_meter_start(ss_usage_meter *meter, const char *folder);
/* Call it as each step ends. */
bool ss_usage_is_due(ss_usage_meter *meter, int64_t now);
/* Less the bytes that we hold ourselves, on the heap and in mapped files. */
ss_usage ss_usage_read(ss_usage_meter *meter, size_t own_heap, size_t own_files);
/* Adds to the heap memory that we hold, which readings leave out. Negative gives some back. */
SS_API void ss_count_own_memory(int64_t bytes);
/* Of any process, with nothing taken off; -1 when it has gone. */
SS_API int64_t ss_anonymous_rss(pid_t process);
/* A small file, in one read. */
bool ss_read_proc_text(const char *path, char *text, size_t size);
/* How many more bytes the limits on address space and on data allow; -1 when there are none. */
int64_t ss_usage_room(void);

#endif
