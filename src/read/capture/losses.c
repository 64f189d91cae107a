#include "read/capture/state.h"

#include "capture/losses.h"

static bool has_lost(const ss_process *process, ss_loss loss)
{
    return ss_process_property(process, ss_loss_property(loss)) != NULL;
}

void ss_capture_notice_losses(ss_capture *capture)
{
    ss_process *process = capture->process;
    const char *failure = ss_process_property(process, SS_PROPERTY_WRITE_FAILURE);
    const char *cause = failure ? failure : "the cause is not known";
    if (has_lost(process, SS_LOSS_STEPS))
        ss_process_add_flaw(process, "there is a gap in the steps and events: %s", cause);
    else if (has_lost(process, SS_LOSS_EVENTS))
        ss_process_add_flaw(process, "there is a gap in the events, though not in the steps: %s", cause);
    else if (failure && !capture->closed)
        ss_process_add_flaw(process, "the latest steps may be missing, since a write has failed: %s", cause);
    if (has_lost(process, SS_LOSS_NAMES))
        ss_process_add_flaw(
            process,
            "the job made more names or stacks than a capture keeps, so later ones are charged to their callers");
    if (has_lost(process, SS_LOSS_BLOCKS))
        ss_process_add_flaw(process, "some blocks were not counted, because the recorder ran out of memory");
    if (has_lost(process, SS_LOSS_DEPTH))
        ss_process_add_harmless_flaw(
            process, "a thread had more than %d ranges open at once, so the oldest were ended early", SS_MAX_DEPTH);
}
