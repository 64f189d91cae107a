/* output.h - a comparison as JSON and as text. */
#ifndef SS_PRESENT_DIFF_OUTPUT_H
#define SS_PRESENT_DIFF_OUTPUT_H

#include "analyze/diff.h"
#include "base/json.h"

/* Writes members of the open object. */
void ss_write_diff(ss_json *json, const ss_diff *diff);
/* `only` is a grouping as --by spells it, or NULL for all. `top` is 0 for every row. Sorts the tables as it goes. */
void ss_print_diff(ss_diff *diff, const char *only, size_t top);

#endif
