/* own_pauses.h - for how long stepscope itself kept a job waiting, in its steps and evaluation batches. */
#ifndef SS_ANALYZE_TIME_OWN_PAUSES_H
#define SS_ANALYZE_TIME_OWN_PAUSES_H

#include "model/process.h"

typedef struct ss_own_pauses {
    ss_time total, longest; /* the longest is one step's; both are SS_UNKNOWN without a capture's steps */
    bool were_felt;
} ss_own_pauses;

ss_own_pauses ss_own_pauses_of(const ss_process *process);

#endif
