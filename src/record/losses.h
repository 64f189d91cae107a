/* losses.h - states in the capture what the recorder could not keep, while the recording goes on. */
#ifndef SS_RECORD_LOSSES_H
#define SS_RECORD_LOSSES_H

#include "base/error.h"
#include "capture/losses.h"

#include <stdatomic.h>
#include <stdbool.h>

typedef struct ss_session ss_session;

typedef struct ss_losses {
    atomic_uint suffered; /* a bit for each ss_loss */
    unsigned stated;
    ss_error failure; /* the first; empty until then */
    atomic_bool was_said;
} ss_losses;

/* From any thread, under any lock. */
SS_RARE void ss_session_lose(ss_session *session, ss_loss loss);
/* For the drain thread. `failure` is why a write has just failed, or NULL. A gap is also said on stderr, once. */
void ss_losses_state(ss_session *session, const ss_error *failure);

#endif
