/* session.h - starts and stops the recording of this process. There is at most one at a time. */
#ifndef SS_RECORD_SESSION_SESSION_H
#define SS_RECORD_SESSION_SESSION_H

#include "stepscope/record.h"

#include <stdbool.h>

/* Creates the folder `capture` if it does not exist. */
ss_status ss_session_start(const char *capture, ss_level level, int64_t max_size, ss_error *err);
/* `cut_short` says what ended the program early, or is NULL. Returns the failure that stopped the recording, if any. */
SS_API ss_status ss_session_stop(const char *cut_short, ss_error *err);
/* In a forked child: whether the parent's recording had failed, or was discarding events. */
SS_API bool ss_session_parent_had_failed(void);
/* Copies the path of this process's folder. False when there is no recording. */
SS_API bool ss_session_folder(char *path, size_t size);

/* States that this process is worker number `index` of a DataLoader's `count`. If the size cap has no room for it, this
 * ends its recording and removes its folder. */
SS_API void ss_record_loader_worker(size_t index, size_t count);

#endif
