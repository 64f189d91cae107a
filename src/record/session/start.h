/* provisional.h - a recording that a probe begins under `stepscope run`, in a program that has not begun one.
 *
 * It is closed at exit, unless ss_start() takes it over first, as it does when the program goes on to import torch. */
#ifndef SS_RECORD_SESSION_START_H
#define SS_RECORD_SESSION_START_H

#include <stdbool.h>

/* Does nothing outside `stepscope run`, or when the process is being recorded already. */
void ss_start_provisionally(void);
bool ss_is_provisional(void);

#endif
