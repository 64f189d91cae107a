/* pace.h - a rank's steady steps as its accelerator saw them: their device time, and the host's waits for it. */
#ifndef SS_ANALYZE_DEVICE_PACE_H
#define SS_ANALYZE_DEVICE_PACE_H

#include "analyze/time/timing.h"
#include "model/scan.h"

/* Means over the steps that were timed. They include any time that the stream stood idle. */
typedef struct ss_device_time {
    size_t steps; /* with 0, nothing was measured */
    ss_time mean, phases[SS_PHASE_COUNT];
} ss_device_time;

typedef struct ss_waiting_line {
    ss_stack stack; /* one of those at the line */
    int64_t count;
    ss_time total;
} ss_waiting_line;

typedef struct ss_pace {
    ss_device_time device;
    size_t steps_covered;          /* by `waits`; 0 when they are not known */
    SS_VEC(ss_waiting_line) waits; /* longest first */
} ss_pace;

/* The timing must have steady steps. Reads about `event_limit` of their events at most, in whole steps.
 * Release out->waits whatever the scan's status. */
void ss_pace_subscribe(ss_event_scan *scan, const ss_timing *timing, uint64_t event_limit, ss_pace *out);
/* The device time alone, which needs no events. */
ss_device_time ss_device_time_of(const ss_timing *timing);

#endif
