/* check.h - a run against limits, for CI. docs/reference/check.md has the rules. */
#ifndef SS_JUDGE_CHECK_H
#define SS_JUDGE_CHECK_H

#include "analyze/threshold.h"
#include "model/finding.h"
#include "model/trace.h"

#define SS_BASELINE_THRESHOLDS(X)                                                                                 \
    X(FEWEST_STEPS, 5, STEPS, "Fewer steady steps show no spread, so the check is unknown.")                      \
    X(SPREADS_OF_NOISE, 1.5, RATIO, "The noise, in interquartile ranges. That is about two standard deviations.") \
    X(ERRORS_OF_NOISE, 3, RATIO, "The mean must rise by this many standard errors. That takes about nine stalls.")

typedef struct ss_limits {
    bool allows_leaks;
    int64_t peak_bytes; /* or SS_UNKNOWN */
    ss_trace *baseline; /* or NULL */
    double tolerance;   /* the least that counts as noise, as a share of the baseline's step */
} ss_limits;

typedef enum ss_outcome { SS_CHECK_PASSED, SS_CHECK_FAILED, SS_CHECK_UNKNOWN } ss_outcome;

typedef struct ss_check {
    const char *kind; /* "leak", "oom", "stuck", "peak" or "step" */
    ss_outcome outcome;
    const char *message;
    int64_t value, limit; /* bytes, or nanoseconds for a step; SS_UNKNOWN when there is none */
} ss_check;

typedef struct ss_checks {
    SS_VEC(ss_check) list;
    ss_findings texts;
} ss_checks;

/* Release *out whatever the status. */
ss_status ss_check_limits(ss_trace *trace, const ss_limits *limits, ss_checks *out, ss_error *err);
void ss_checks_release(ss_checks *checks);

#endif
