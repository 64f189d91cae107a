/* timing.h - the JSON and wording that `steps` and `summary` share. */
#ifndef SS_PRESENT_TIMING_H
#define SS_PRESENT_TIMING_H

#include "analyze/time/timing.h"
#include "base/buffer.h"
#include "base/json.h"
#include "base/units.h"

/* Writes the members of a rank's object. */
void ss_write_timing(ss_json *json, const ss_timing *timing);
void ss_write_phases(ss_json *json, const ss_time *phases);
/* Null for SS_UNKNOWN. */
void ss_write_known_micros(ss_json *json, const char *key, ss_time time);

/* "data 38%  forward 19%  ..." */
void ss_describe_phases(ss_buffer *text, const ss_series *series);
/* "777", or "2.41" when that is all; "-" for NaN. */
ss_formatted ss_format_rate(double rate);
/* What else belongs to a rank's step time, a line each: whose clock it is, compilation, and waits for a core. */
void ss_describe_timing_remarks(ss_buffer *text, const ss_timing *timing, double compiled_share);
void ss_print_timing_remarks(FILE *out, const char *indent, const ss_timing *timing, double compiled_share);

#endif
