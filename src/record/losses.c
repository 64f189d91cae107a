#include "record/losses.h"

#include "record/session.h"

#include <stdio.h>
#include <unistd.h>

void ss_session_lose(ss_session *session, ss_loss loss)
{
    atomic_fetch_or(&session->losses.suffered, 1U << loss);
}

void ss_losses_state(ss_session *session, const ss_error *failure)
{
    ss_losses *losses = &session->losses;
    if (failure && !*losses->failure.message) {
        losses->failure = *failure;
        ss_define_property(session, SS_PROPERTY_WRITE_FAILURE, failure->message);
    }
    unsigned suffered = atomic_load(&losses->suffered);
    for (int loss = 0; loss < SS_LOSS_COUNT; loss++)
        if ((suffered & ~losses->stated) >> loss & 1)
            ss_define_property(session, ss_loss_property(loss), "yes");
    losses->stated = suffered;
    bool has_gap = suffered & (1U << SS_LOSS_EVENTS | 1U << SS_LOSS_STEPS);
    if (has_gap && *losses->failure.message && !atomic_exchange(&losses->was_said, true))
        dprintf(STDERR_FILENO, "stepscope: the record has a gap, and goes on once it can be written: %s\n",
                losses->failure.message);
}
