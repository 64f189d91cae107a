/* redact.h - leaves in a trace only what may be shared. docs/reference/export.md lists that, and rules.h has the rules.
 */
#ifndef SS_ANALYZE_REDACT_H
#define SS_ANALYZE_REDACT_H

#include "model/trace.h"

/* Puts a view in the place of each process. No other text can be reached from the trace afterwards, including names
 * that a reader only learns while it reads events. A `baseline`, which may be NULL, gets the same aliases, so that the
 * two can be compared. Call it before any cursor is open. After a failure the traces are only fit to be destroyed. */
ss_status ss_trace_redact(ss_trace *trace, ss_trace *baseline, ss_error *err);

/* Whoever shows source text must not look for it when this is true: a bare file name may well exist here. */
static inline bool ss_process_is_redacted(const ss_process *process)
{
    return ss_process_property(process, "redacted");
}

#endif
