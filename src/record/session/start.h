/* start.h - provisional recordings. start.c also has the public ss_start() and ss_stop().
 *
 * A probe begins a provisional recording under `stepscope run`, in a program that has not begun one. It is closed at
 * exit, unless ss_start() takes it over first. That happens when the program goes on to import torch. */
#ifndef SS_RECORD_SESSION_START_H
#define SS_RECORD_SESSION_START_H

#include "base/error.h"
#include "stepscope/record.h"

#include <stdbool.h>

/* Like ss_start(). A recording that is made aside, for stepscope's own use or in a fork, is not the user's latest. */
SS_API ss_status ss_start_recording(const ss_record_options *options, bool is_aside, ss_error *err);

/* Does nothing outside `stepscope run`, or when the process is being recorded already. */
void ss_start_provisionally(void);
bool ss_is_provisional(void);

#endif
