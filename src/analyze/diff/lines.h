/* lines.h - pairs the source lines of two runs when an edit between them has moved some. */
#ifndef SS_ANALYZE_DIFF_LINES_H
#define SS_ANALYZE_DIFF_LINES_H

#include "analyze/diff/table.h"
#include "model/trace.h"

/* The table of lines comes with one row for each number, and leaves with one for each line of code. */
ss_status ss_diff_match_lines(ss_diff_table *table, ss_trace *a, ss_trace *b, ss_error *err);

#endif
