/* leaks.h - finds the memory that keeps growing in a trace. */
#ifndef SS_ANALYZE_LEAKS_LEAKS_H
#define SS_ANALYZE_LEAKS_LEAKS_H

#include "analyze/leaks/growth.h"
#include "analyze/leaks/site_events.h"

/* A capture is judged from its step logs. The few verdicts that need events take them from `events`, which lies beside
 * the trace's processes; where that is NULL or was not gathered, they make a pass of their own.
 * Release *out even after a failure. */
ss_status ss_leaks_analyze(ss_trace *trace, const ss_site_events *events, ss_leaks *out, ss_error *err);

/* Splits each growth's call of backward() into the forward lines that caused it. See backward.c. */
void ss_leaks_subscribe_backward(ss_event_scan *scan, ss_leaks *leaks);

#endif
