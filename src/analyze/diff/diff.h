/* diff.h - two runs, or two choices of steps in one run, side by side. docs/reference/diff.md gives the rules. */
#ifndef SS_ANALYZE_DIFF_H
#define SS_ANALYZE_DIFF_H

#include "analyze/diff/table.h"
#include "analyze/window.h"
#include "model/owner_log.h"

typedef enum ss_diff_grouping {
    SS_DIFF_PHASES,
    SS_DIFF_OPERATORS,
    SS_DIFF_MODULES,
    SS_DIFF_LINES,
    SS_DIFF_OWNERS,
    SS_DIFF_GROUPING_COUNT
} ss_diff_grouping;

/* What was not measured is NaN. */
typedef struct ss_diff_side {
    ss_trace *trace;
    size_t first_step, steps; /* of the first rank that has any */
    size_t ranks;
    double median, mean, lower_quartile, upper_quartile; /* of the steps of all ranks */
    double samples_per_second;                           /* of all ranks together */
    int rank; /* these two say whose memory is compared: the highest peak, an accelerator's if there is one */
    ss_device device;
    double peak_bytes, after_bytes;
} ss_diff_side;

typedef enum ss_diff_verdict {
    SS_DIFF_UNDECIDED, /* the steps are too few, or vary too much */
    SS_DIFF_SAME,      /* as near as two runs of one program come */
    SS_DIFF_SLOWER,    /* B is */
    SS_DIFF_FASTER
} ss_diff_verdict;

typedef struct ss_diff {
    ss_diff_side sides[SS_DIFF_SIDES];
    bool per_step; /* false when either side has no steps */
    ss_diff_verdict verdict;
    ss_diff_table tables[SS_DIFF_GROUPING_COUNT];
    SS_VEC(const char *) caveats; /* what could not be compared, or not fairly */
    ss_names texts;
} ss_diff;

/* Zeroed steps mean the steady steps for time, and the whole record for the peak. */
typedef struct ss_diff_input {
    ss_trace *trace;
    ss_step_range steps;
    const ss_owner_logs *owners; /* NULL to infer them */
} ss_diff_input;

/* The traces may be one. SS_ERR_NO_DATA when they have nothing in common. Release *out whatever the status. */
ss_status ss_diff_analyze(ss_diff_input a, ss_diff_input b, ss_diff *out, ss_error *err);
void ss_diff_release(ss_diff *diff);

#endif
