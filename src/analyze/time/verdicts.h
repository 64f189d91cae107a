/* verdicts.h - the findings about a rank's step time. docs/reference/findings.md states each rule. */
#ifndef SS_ANALYZE_TIME_VERDICTS_H
#define SS_ANALYZE_TIME_VERDICTS_H

#include "analyze/finding.h"

/* An ss_finding_source. It also sets the summary's `compiled_share`. */
ss_status ss_find_slow_steps(struct ss_summary *summary, ss_error *err);

#endif
