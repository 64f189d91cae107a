/* peak.h - the job's highest memory on one device. An accelerator's peak comes before the host's. */
#ifndef SS_ANALYZE_MEMORY_PEAK_H
#define SS_ANALYZE_MEMORY_PEAK_H

#include "analyze/leaks/growth.h"
#include "analyze/memory/holdings.h"

typedef struct ss_peak {
    int rank;
    ss_device device;
    int64_t bytes; /* SS_UNKNOWN when the record has no memory */
    bool has_owners;
    ss_by_owner owners;
} ss_peak;

/* For a peak that the step log dates at `time`. Reads only the few steps around it, so a long run costs no more than a
 * short one. The peak stays without owners if its events are gone. */
ss_status ss_peak_find_owners(ss_peak *peak, ss_process *process, ss_time time, const ss_leaks *leaks, ss_error *err);

static inline bool ss_displaces_peak(const ss_peak *highest, ss_device device, int64_t bytes)
{
    return highest->bytes < 0 || (!device == !highest->device ? bytes > highest->bytes : device != 0);
}

#endif
