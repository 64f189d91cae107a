/* write_back.h - lets other machines see the end of a record when the job has stopped making steps, as in a hang.
 *
 * A network file system sends a mapped file's changes only about every 30 s. Only the drain thread calls this. */
#ifndef SS_RECORD_SESSION_WRITE_BACK_H
#define SS_RECORD_SESSION_WRITE_BACK_H

#include "record/store/log.h"

typedef struct ss_write_back {
    uint64_t logged; /* by the step log, when it was last seen to grow */
    int64_t idle_since, due_after;
    bool is_local;
} ss_write_back;

/* True after 2, 4, 8 and 16 seconds in which the step log has not grown, and never on a local disk. */
bool ss_write_back_is_due(ss_write_back *state, const char *folder, const ss_log *steps, int64_t now);
/* Takes no lock. A failure only leaves the sending to the kernel. */
void ss_write_back_log(const ss_log *log);

#endif
