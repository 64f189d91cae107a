/* json.h - the summary as JSON. */
#ifndef SS_PRESENT_SUMMARY_JSON_H
#define SS_PRESENT_SUMMARY_JSON_H

#include "analyze/summary.h"
#include "base/json.h"

/* Writes members of the open object. */
void ss_write_summary(ss_json *json, const ss_summary *summary);
void ss_write_findings(ss_json *json, const ss_findings *findings);

#endif
