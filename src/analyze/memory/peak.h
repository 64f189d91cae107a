/* peak.h - the job's highest memory on one device. An accelerator's peak comes before the host's. */
#ifndef SS_ANALYZE_MEMORY_PEAK_H
#define SS_ANALYZE_MEMORY_PEAK_H

#include "analyze/memory/holdings.h"

typedef struct ss_peak {
    int rank;
    ss_device device;
    int64_t bytes; /* SS_UNKNOWN when the record has no memory */
    bool has_owners;
    ss_by_owner owners;
} ss_peak;

static inline bool ss_displaces_peak(const ss_peak *highest, ss_device device, int64_t bytes)
{
    return highest->bytes < 0 || (!device == !highest->device ? bytes > highest->bytes : device != 0);
}

#endif
