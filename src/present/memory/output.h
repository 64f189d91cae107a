/* output.h - the two forms of `stepscope memory`. */
#ifndef SS_PRESENT_MEMORY_OUTPUT_H
#define SS_PRESENT_MEMORY_OUTPUT_H

#include "analyze/fragmentation.h"
#include "analyze/memory/memory.h"
#include "base/json.h"

typedef struct ss_memory_view {
    unsigned groupings;    /* a bit for each ss_grouping to show; 0 for the usual ones */
    ss_moment_kind moment; /* whose holdings are shown */
    bool moment_is_chosen; /* if not, the moment when memory ran out comes before the peak */
    size_t top;            /* rows of each, or 0 for all */
    bool per_step;
    ss_step_range steps; /* as in the analysis */
} ss_memory_view;

/* Writes the member "devices". */
void ss_memory_write_json(ss_json *json, const ss_memory *memory, const ss_pools *pools);
void ss_memory_print(FILE *out, const ss_memory *memory, const ss_pools *pools, const ss_memory_view *view);

#endif
