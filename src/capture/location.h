/* location.h - the folder where captures go by default, and the link in it to the latest one. */
#ifndef SS_CAPTURE_LOCATION_H
#define SS_CAPTURE_LOCATION_H

#include "base/error.h"

#include <stddef.h>

#define SS_CAPTURES_FOLDER "stepscope-captures"

typedef struct ss_name_template {
    char text[96];
} ss_name_template;

/* "host-pid-XXXXXX", for mkdtemp() or mkstemp(). The host has no dash. */
ss_name_template ss_unique_name_template(void);
/* Creates a folder named after the date and time. */
ss_status ss_new_capture(char *path, size_t size, ss_error *err);
/* Failures are ignored, since the capture is complete without the link. */
void ss_set_latest_capture(const char *path);
/* The same, but it creates nothing where there is no link. */
void ss_move_latest_capture(const char *path);
/* Call it when a run has no capture, so that commands do not show an earlier one instead. */
void ss_forget_latest_capture(void);
/* The latest capture made from the current folder. */
ss_status ss_latest_capture(char *path, size_t size, ss_error *err);

#endif
