/* output.h - the answer of `stepscope ranks`. `findings` holds its verdicts, and takes any text that is made. */
#ifndef SS_PRESENT_RANKS_OUTPUT_H
#define SS_PRESENT_RANKS_OUTPUT_H

#include "analyze/ranks/findings.h"

void ss_print_ranks(const ss_ranks *ranks, ss_findings *findings, size_t top);
void ss_write_ranks(const ss_trace *trace, const ss_ranks *ranks, const ss_findings *findings);

#endif
