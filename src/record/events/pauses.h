/* pauses.h - the budget for keeping the job waiting (see ss_step_log_pause_budget()).
 *
 * Work that can be put off or cut short asks how much is left. Times are in nanoseconds. */
#ifndef SS_RECORD_EVENTS_PAUSES_H
#define SS_RECORD_EVENTS_PAUSES_H

#include "base/error.h"

#include <stdint.h>

/* 0 when there is no recording. Negative after work that could not be put off has overspent. */
SS_API int64_t ss_pause_budget(void);
SS_API void ss_spend_on_pause(int64_t time);

#endif
