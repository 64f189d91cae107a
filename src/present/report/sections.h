/* sections.h - the data of the report page. Each function writes members of the open object; web/data.d.ts has their
 * shape. Every list is bounded, so that the page stays small however long the record is. */
#ifndef SS_PRESENT_REPORT_SECTIONS_H
#define SS_PRESENT_REPORT_SECTIONS_H

#include "analyze/summary.h"
#include "base/json.h"

/* `baseline` may be NULL. */
ss_status ss_report_write(ss_json *json, ss_trace *trace, ss_trace *baseline, const ss_timing_options *options,
                          ss_error *err);

void ss_report_steps(ss_json *json, const ss_timings *timings);
/* For each rank: what to know when reading its times, the device's own times, and the lines that wait for it. */
void ss_report_paces(ss_json *json, const ss_summary *summary);
ss_status ss_report_memory(ss_json *json, const ss_results *results, ss_error *err);
void ss_report_leaks(ss_json *json, const ss_leaks *leaks);
ss_status ss_report_tables(ss_json *json, const ss_results *results, ss_error *err);

/* Writes the lines around one, or null unless the file is the user's Python, unchanged since `process` was recorded.
 * `process` and `file` may be NULL. */
void ss_report_source(ss_json *json, const char *key, const ss_process *process, const char *file, uint32_t line);

/* Made from web/ by cmake/web.cmake: the page before its data, and after. */
extern const char ss_page_head[], ss_page_tail[];

#endif
