/* losses.h - the failure flags of a recording: what it could not keep. The drain thread writes them to the capture. */
#ifndef SS_RECORD_STORE_LOSSES_H
#define SS_RECORD_STORE_LOSSES_H

#include "capture/losses.h"

#include <stdatomic.h>

typedef struct ss_losses {
    atomic_uint kinds; /* a bit for each ss_loss */
} ss_losses;

/* Any thread may call this, under any lock. */
static inline void ss_lose(ss_losses *losses, ss_loss loss)
{
    atomic_fetch_or(&losses->kinds, 1U << loss);
}

#endif
