/* log.h - a file of records that only grows. With a shared mapping, an append survives a kill once it returns.
 *
 * While the file cannot grow, records wait in memory. The caller holds a lock around every call but ss_log_stored().
 * Any thread may read `length`. */
#ifndef SS_RECORD_STORE_LOG_H
#define SS_RECORD_STORE_LOG_H

#include "capture/framing.h"
#include "record/os/mapped_file.h"

typedef struct ss_log {
    ss_mapped_file file;
    _Atomic size_t length;
    _Atomic size_t flushed;    /* how much of a private mapping is written out */
    _Atomic uint64_t appended; /* bytes ever appended, even if the file was since replaced */
    bool slides;               /* only the end of the file stays mapped */
    ss_buffer payload;         /* build the next record here */
    ss_buffer waiting;         /* whole records, which follow those in the file */
} ss_log;

ss_status ss_log_create(ss_log *log, const char *folder, const char *name, size_t limit, ss_error *err);
/* Appends `payload` as one record, and empties it. False when the record is lost, since too many wait. */
bool ss_log_append(ss_log *log, ss_record_type type);
/* Moves the waiting records into the file. */
ss_status ss_log_catch_up(ss_log *log, ss_error *err);
/* Writes out what a private mapping holds. */
ss_status ss_log_flush(ss_log *log, ss_error *err);
/* How many bytes of the log are in the file. */
size_t ss_log_stored(const ss_log *log);
/* Replaces the file with the one at `path`, of `length` bytes. The log must be one that `slides`. */
ss_status ss_log_replace(ss_log *log, const char *path, size_t length, ss_error *err);
/* Appends `payload` as the closing record, for which there is always room, and drops the unused end of the file.
 * Records that still wait are lost. */
void ss_log_close(ss_log *log);
void ss_log_release(ss_log *log);

#endif
