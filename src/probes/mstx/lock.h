/* lock.h - guards the mstx tool's tables. It is never held during a call to the recorder or to another tool. */
#ifndef SS_PROBES_MSTX_LOCK_H
#define SS_PROBES_MSTX_LOCK_H

void ss_mstx_lock(void);
void ss_mstx_unlock(void);

#endif
