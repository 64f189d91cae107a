/* identity.h - who this process is: its folder in the capture, and the properties that describe it. */
#ifndef SS_RECORD_SESSION_IDENTITY_H
#define SS_RECORD_SESSION_IDENTITY_H

#include "record/store/recording.h"

/* Makes a folder that no other process, on this host or another, can have. *folder is absolute; the caller frees it. */
ss_status ss_create_process_folder(const char *capture, char **folder, ss_error *err);
void ss_define_identity(ss_recording *recording, int64_t max_size);

#endif
