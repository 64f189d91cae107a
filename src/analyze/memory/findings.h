/* findings.h - memory's part of the summary: the peak with its owners, and the finding `oom`. */
#ifndef SS_ANALYZE_MEMORY_FINDINGS_H
#define SS_ANALYZE_MEMORY_FINDINGS_H

#include "analyze/finding.h"

ss_status ss_find_peak_and_oom(struct ss_summary *summary, ss_error *err);

#endif
