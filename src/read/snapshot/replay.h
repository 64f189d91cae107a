/* replay.h - turns an unpickled allocator snapshot into the events of one process.
 *
 * The file has the allocator's final state, and perhaps a history that usually starts mid-run. A block that the history
 * frees or ends with, but never allocated, was there before it. Counting those blocks gives the true peak. */
#ifndef SS_READ_SNAPSHOT_REPLAY_H
#define SS_READ_SNAPSHOT_REPLAY_H

#include "model/trace.h"
#include "read/pickle/pickle.h"

/* Fills in `process`; remarks go to `trace`. SS_ERR_NO_DATA when the data is no snapshot. */
ss_status ss_snapshot_replay(const ss_unpickled *pickle, ss_process *process, ss_trace *trace, ss_error *err);

#endif
