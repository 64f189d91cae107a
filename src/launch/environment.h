/* environment.h - the variables through which a Python process learns that it is to record itself. */
#ifndef SS_LAUNCH_ENVIRONMENT_H
#define SS_LAUNCH_ENVIRONMENT_H

#include "base/error.h"

#include <limits.h>

typedef struct ss_recording {
    char capture[PATH_MAX];
    char run_file[PATH_MAX];
} ss_recording;

/* Creates the capture's folder (`output`, or a new one when that is NULL) and this run's file in it, and sets the
 * variables in this process for its children to inherit. */
ss_status ss_arrange_recording(const char *output, const char *level, ss_recording *out, ss_error *err);

#endif
