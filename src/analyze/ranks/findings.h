/* findings.h - the verdicts on a job as a whole, and the way of a summary through digests. */
#ifndef SS_ANALYZE_RANKS_FINDINGS_H
#define SS_ANALYZE_RANKS_FINDINGS_H

#include "analyze/summary.h"

/* Adds `stuck` and `straggler`. */
void ss_add_rank_findings(const ss_ranks *ranks, ss_findings *findings);
/* "rank 3", "ranks 1, 4-7". The text belongs to `findings`, like the next. */
const char *ss_describe_ranks(ss_findings *findings, const ss_rank_spans *spans);
/* "killed after 20 steps, in backward, last operator aten::mm, at train.py:31" */
const char *ss_describe_last_activity(ss_findings *findings, const ss_digest *digest);
const char *ss_rank_ending_name(ss_rank_ending ending);

/* Completes a summary of each rank: takes in stored digests, and compares the ranks. */
void ss_summarize_job(ss_summary *summary);
/* Copies what the summary says of the digest's rank. */
void ss_digest_take_verdicts(ss_digest *digest, const ss_summary *summary);

#endif
