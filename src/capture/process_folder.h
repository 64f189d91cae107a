/* process_folder.h - which files in a process's folder are ours. People leave notes there, and those must stay. */
#ifndef SS_CAPTURE_PROCESS_FOLDER_H
#define SS_CAPTURE_PROCESS_FOLDER_H

#include "base/error.h"

#include <stdbool.h>

bool ss_is_segment_name(const char *name);
bool ss_process_folder_is_only_ours(const char *folder);
/* Removes our files, and the folder if that leaves it empty. The message names the path. */
ss_status ss_process_folder_remove(const char *folder, ss_error *err);

#endif
