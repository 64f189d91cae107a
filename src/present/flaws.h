/* flaws.h - what a record lacks and what was repaired. Every answer says so. */
#ifndef SS_PRESENT_FLAWS_H
#define SS_PRESENT_FLAWS_H

#include "base/json.h"
#include "model/trace.h"

enum { SS_JSON_SCHEMA = 1 };

/* Opens the one object on stdout with `schema`, `complete`, `flaws` and `remarks`. Call it after the analysis, which
 * may find damage. */
ss_json ss_begin_json(const ss_trace *trace);
void ss_end_json(ss_json *json);
/* Writes the members `complete`, `flaws` and `remarks`. */
void ss_write_flaws(ss_json *json, const ss_trace *trace);
/* Says what is missing from the record and what was repaired. */
void ss_print_flaws(FILE *out, const ss_trace *trace);

#endif
