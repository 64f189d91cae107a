/* op_tally.h - the pass over a trace's events that adds each call to its row of the operator table. */
#ifndef SS_ANALYZE_OP_TALLY_H
#define SS_ANALYZE_OP_TALLY_H

#include "analyze/ops.h"

enum { SS_BY_PLACE = SS_BY_MODULE | SS_BY_LINE | SS_BY_STACK };

/* Rows come in the order in which they were met, and include those whose calls were all folded away. */
ss_status ss_tally_ops(ss_trace *trace, const ss_ops_options *options, ss_ops *ops, ss_error *err);
/* Whether a table of each operator's totals, with no events, can answer. */
bool ss_ops_want_only_totals(const ss_ops_options *options);

#endif
