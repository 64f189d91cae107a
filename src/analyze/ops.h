/* ops.h - adds each call in a trace's events to its row of the operator tables. */
#ifndef SS_ANALYZE_OPS_H
#define SS_ANALYZE_OPS_H

#include "analyze/op_table.h"
#include "model/scan.h"

enum { SS_MOST_OP_TABLES = 3 };

/* Tables that were started with the same options, apart from `by`. They share the work of following the calls. */
typedef struct ss_op_tables {
    const ss_trace *trace;
    ss_ops_options options;
    ss_ops *items[SS_MOST_OP_TABLES];
    size_t count;
} ss_op_tables;

/* Adds the scan's process to the tables. A process with kernels takes an extra pass. */
void ss_ops_subscribe(ss_event_scan *scan, const ss_op_tables *tables);
/* One whole table, in passes of its own. It fails as ss_ops_start() does. Release *out whatever the status. */
ss_status ss_ops_analyze(ss_trace *trace, const ss_ops_options *options, ss_ops *out, ss_error *err);

#endif
