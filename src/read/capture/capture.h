/* capture.h - reads what the recorder writes. The reader claims the folder of one process. */
#ifndef SS_READ_CAPTURE_CAPTURE_H
#define SS_READ_CAPTURE_CAPTURE_H

#include "read/reader.h"

typedef struct ss_run_choice {
    const char *run; /* as `stepscope run` named it; NULL for the latest */
    const char *const *paths;
    size_t path_count; /* the user puts several together on purpose */
} ss_run_choice;

/* Call it once all the processes of a trace are known. It keeps those of one job in its latest attempt, and tells ranks
 * from workers and launchers. Fails when that job recorded nothing. The message starts with the trace's path. */
ss_status ss_capture_settle(ss_trace *trace, const ss_run_choice *choice, ss_error *err);

#endif
