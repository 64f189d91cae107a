/* supervise.h - runs the user's command so that whoever started us cannot tell that we are in between. */
#ifndef SS_LAUNCH_SUPERVISE_H
#define SS_LAUNCH_SUPERVISE_H

#include "base/error.h"
#include "launch/oom_kills.h"

#include <stdbool.h>

typedef struct ss_ending {
    int wait_status;
    int exec_errno; /* why the command could not be run, or 0 */
    ss_oom_watch memory;
} ss_ending;

/* Waits for the command, passing on each signal that was sent to us alone. */
ss_status ss_supervise(char *const *command, ss_ending *ending, ss_error *err);
/* Ends as the command did: dies of its signal, or else returns its exit status. */
int ss_end_likewise(ss_ending ending);

#endif
