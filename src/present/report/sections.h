/* sections.h - the parts of the report's data. Every list is bounded, so the page stays small for any record. */
#ifndef SS_PRESENT_REPORT_SECTIONS_H
#define SS_PRESENT_REPORT_SECTIONS_H

#include "present/parts.h"

void ss_report_steps(ss_json *json, const ss_summary *summary);
void ss_report_memory(ss_json *json, const ss_results *results);
void ss_report_leaks(ss_json *json, const ss_leaks *leaks);
void ss_report_tables(ss_json *json, const ss_results *results);

/* Writes the source lines around `line`. It writes null unless the file is the user's Python and has not changed since
 * `process` was recorded. `process` and `file` may be NULL. */
void ss_report_source(ss_json *json, const char *key, const ss_process *process, const char *file, uint32_t line);

#endif
