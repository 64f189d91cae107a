/* owners.h - works out who owns each block. docs/reference/memory.md gives the rules.
 *
 * A block has one owner for its whole life, decided with hindsight in one pass. After that, every cursor on the process
 * sends blocks whose `owner` is the verdict: at ALLOC, at FREE and among the live blocks alike. So a total by owner is
 * a plain sum, in any later pass:
 *
 *     SS_TRY(ss_owners_infer(trace, false, err));
 *     while ((event = ss_cursor_next(cursor))) ... event->block.owner ... */
#ifndef SS_ANALYZE_MEMORY_OWNERS_H
#define SS_ANALYZE_MEMORY_OWNERS_H

#include "model/trace.h"

/* Covers the ranks, or every process. One that is done already is skipped. No cursor may be open. */
ss_status ss_owners_infer(ss_trace *trace, bool workers_too, ss_error *err);

/* Whether the running program named its parameters and the like. If not, owners rest on phases and lifetimes alone. */
bool ss_owners_were_stated(const ss_process *process);

static inline bool ss_owner_is_model_state(uint64_t owner)
{
    return owner >= SS_OWNER_PARAMETER && owner <= SS_OWNER_OPTIMIZER_STATE;
}

#endif
