/* owners.h - works out who owns each block. docs/reference/memory.md gives the rules.
 *
 * A block has one owner for its whole life, decided with hindsight in one pass. A later scan that is given the log
 * sends each block with that owner, so a total by owner is a plain sum. */
#ifndef SS_ANALYZE_MEMORY_OWNERS_H
#define SS_ANALYZE_MEMORY_OWNERS_H

#include "analyze/leaks/growth.h"
#include "model/scan.h"

/* `out` starts zeroed. Release it whatever the scan's status. */
void ss_owners_subscribe(ss_event_scan *scan, ss_owner_log *out);
/* Completes the log. Until then no block is SS_OWNER_LEAKED. */
void ss_owners_mark_leaks(ss_owner_log *log, const ss_process *process, const ss_leaks *leaks);

/* Whether the running program named its parameters and the like. If not, owners rest on phases and lifetimes alone. */
bool ss_owners_were_stated(const ss_process *process);

#endif
