/* pauses.h - the budget for keeping the job waiting: a quarter of a second, and 1% of the time since the start.
 *
 * Work that can wait or be cut short asks what is left. Times are in nanoseconds. */
#ifndef SS_RECORD_EVENTS_PAUSES_H
#define SS_RECORD_EVENTS_PAUSES_H

#include "base/error.h"

#include <stdint.h>

/* The same for the current recording; 0 when there is none. */
SS_API int64_t ss_pause_budget(void);
SS_API void ss_spend_on_pause(int64_t time);

#endif
