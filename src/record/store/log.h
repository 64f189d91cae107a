/* log.h - a file of records that only grows. With a shared mapping, an append survives a kill once it returns.
 *
 * While the file cannot grow, records wait in memory. The caller keeps appends from overlapping. `length` may be read
 * from any thread. */
#ifndef SS_RECORD_STORE_LOG_H
#define SS_RECORD_STORE_LOG_H

#include "capture/framing.h"
#include "record/os/mapped_file.h"

typedef struct ss_log {
    ss_mapped_file file;
    _Atomic size_t length;
    _Atomic size_t flushed;    /* of a private mapping */
    _Atomic uint64_t appended; /* in all, whatever has replaced the file */
    bool slides;               /* nobody reads it back from memory, so only its end stays mapped */
    ss_buffer payload;         /* build the next record here */
    ss_buffer waiting;         /* whole records, which follow those in the file */
} ss_log;

ss_status ss_log_create(ss_log *log, const char *folder, const char *name, size_t limit, ss_error *err);
/* Appends `payload` as one record, and empties it. False when the record is lost, since too many wait. */
bool ss_log_append(ss_log *log, ss_record_type type);
/* Moves the records that wait into the file. Counts as an append. */
ss_status ss_log_catch_up(ss_log *log, ss_error *err);
/* Writes out what a private mapping holds. Counts as an append. */
ss_status ss_log_flush(ss_log *log, ss_error *err);
/* How much of it the file holds. */
size_t ss_log_stored(const ss_log *log);
/* For one that slides: the file at `path`, of `length` bytes, takes its place. Counts as an append. */
ss_status ss_log_replace(ss_log *log, const char *path, size_t length, ss_error *err);
/* Appends `payload` as the closing record, for which there is always room, and drops the unused end of the file.
 * Records that still wait are lost. */
void ss_log_close(ss_log *log);
void ss_log_release(ss_log *log);

#endif
