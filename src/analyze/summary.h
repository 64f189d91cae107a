/* summary.h - the first screen of a result: step time, peak memory, top operators and findings. */
#ifndef SS_ANALYZE_SUMMARY_H
#define SS_ANALYZE_SUMMARY_H

#include "analyze/doubts.h"
#include "analyze/finding.h"
#include "analyze/memory/holdings.h"
#include "analyze/ops.h"
#include "analyze/time/timing.h"

typedef struct ss_summary_peak {
    int rank;
    ss_device device;
    int64_t bytes; /* SS_UNKNOWN when the record has no memory */
    bool has_owners;
    ss_by_owner owners;
} ss_summary_peak;

typedef struct ss_summary {
    ss_trace *trace;
    ss_timings timings;
    ss_findings findings;
    ss_summary_peak peak; /* the highest; an accelerator's if there is one */
    ss_ops ops;
    size_t ops_steps;              /* when the record is too long to read at once, `ops` covers only this many steps */
    double compiled_share;         /* of a step, inside compiled code; NaN when not known */
    SS_VEC(const char *) unknowns; /* what could not be checked, and why */
    ss_doubts doubts;              /* what keeps a lack of findings from meaning that all is well */
} ss_summary;

/* `options` may be NULL. Release *out whatever the status; it borrows from the trace. */
ss_status ss_summarize(ss_trace *trace, const ss_timing_options *options, ss_summary *out, ss_error *err);
/* The same, less all that takes more than one rank to see, and less stored digests. */
ss_status ss_summarize_each_rank(ss_trace *trace, const ss_timing_options *options, ss_summary *out, ss_error *err);
void ss_summary_release(ss_summary *summary);

/* The rank whose steps stand for the job: the first that has any. NULL when none has. */
const ss_timing *ss_summary_timing(const ss_summary *summary);

#endif
