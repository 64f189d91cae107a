/* text.h - the summary for a person, as `stepscope summary` and `stepscope run` print it. */
#ifndef SS_PRESENT_SUMMARY_TEXT_H
#define SS_PRESENT_SUMMARY_TEXT_H

#include "analyze/summary.h"

#include <stdio.h>

/* Neither prints the trace's flaws: see ss_print_flaws(). */
ss_status ss_cli_print_summary(FILE *out, ss_trace *trace, ss_error *err);
void ss_print_summary(FILE *out, const ss_summary *summary);
/* That part of the summary alone. */
void ss_print_findings(FILE *out, const ss_summary *summary);
/* `who` goes before the message. */
void ss_print_finding(FILE *out, const ss_finding *finding, const char *who);

#endif
