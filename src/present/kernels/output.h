/* output.h - the answer of `stepscope kernels`, as JSON and for a person. */
#ifndef SS_PRESENT_KERNELS_OUTPUT_H
#define SS_PRESENT_KERNELS_OUTPUT_H

#include "analyze/kernels/kernels.h"
#include "base/json.h"

/* Writes the members of the open object. */
void ss_write_kernels(ss_json *json, const ss_kernels *kernels);

/* Turns a list such as "streams,copies", or NULL for the usual ones, into a set of sections. */
ss_status ss_parse_kernel_sections(const char *list, unsigned *sections, ss_error *err);
/* Each table has at most `top` rows, or all of them with 0. */
void ss_print_kernels(const ss_kernels *kernels, unsigned sections, size_t top);

#endif
