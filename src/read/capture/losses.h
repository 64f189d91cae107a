/* losses.h - turns a recorder's word on what it could not keep into flaws. */
#ifndef SS_READ_CAPTURE_LOSSES_H
#define SS_READ_CAPTURE_LOSSES_H

#include "read/capture/state.h"

/* Once the step log has been read. */
void ss_capture_notice_losses(ss_capture *capture);

#endif
