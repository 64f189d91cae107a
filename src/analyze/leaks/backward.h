/* backward.h - charges a leak in an accelerator's backward pass to the forward lines that caused it.
 *
 * That pass runs on a thread with no Python stack, so all that it allocates has one site: the call of backward(). The
 * events of a few steps show which forward lines the blocks that stay belong to. */
#ifndef SS_ANALYZE_LEAKS_BACKWARD_H
#define SS_ANALYZE_LEAKS_BACKWARD_H

#include "analyze/leaks/growth.h"
#include "model/scan.h"

/* Marks the lines that call backward(), and chooses the steps to watch. It reads no events. */
void ss_growth_find_backward_calls(ss_growth *growth, const ss_step *steps);
/* Replaces those lines in the growths of the scan's process. */
void ss_leaks_subscribe_backward(ss_event_scan *scan, ss_leaks *leaks);

#endif
