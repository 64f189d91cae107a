/* judge.h - checks the rules against a trace's facts, and decides which findings stand and in what order. */
#ifndef SS_JUDGE_JUDGE_H
#define SS_JUDGE_JUDGE_H

#include "judge/rule.h"

/* Ends with NULL. */
extern const ss_rule *const ss_rules[];

/* The facts that all the rules need. */
ss_fact_set ss_rules_needs(void);
/* Checks one rule, or every rule that has one of these scopes. `unseen` may be NULL. */
void ss_check_rule(const ss_rule *rule, const ss_results *results, ss_findings *findings, ss_unseen_rules *unseen);
void ss_check_rules(unsigned scopes, const ss_results *results, ss_findings *findings, ss_unseen_rules *unseen);
/* Sorts the findings, and drops each one that yields to another on its rank.
 * A rule that compares ranks names a rank but no cause. So a finding that yields to it stays, and is listed after it.
 */
void ss_apply_precedence(ss_findings *findings);

/* The rule that made it. NULL for a finding that a later release stored in a digest. */
const ss_rule *ss_rule_of(const ss_finding *finding);
/* "SLOW", "OOM" */
const char *ss_finding_heading(const ss_finding *finding);

#endif
