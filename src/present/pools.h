/* pools.h - the allocator's part of `stepscope memory`: reserved against allocated, and fragmentation. */
#ifndef SS_PRESENT_POOLS_H
#define SS_PRESENT_POOLS_H

#include "analyze/fragmentation.h"
#include "base/json.h"

/* Writes the member "allocator" of a device's object: null when the record does not say what was reserved. */
void ss_pools_write_json(ss_json *json, const ss_pools *pools, int rank, ss_device device);
/* Prints nothing in that case. */
void ss_pools_print(FILE *out, const ss_pools *pools, int rank, ss_device device);

#endif
