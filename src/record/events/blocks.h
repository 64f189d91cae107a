/* blocks.h - records allocations and frees. Nothing here waits for the GIL.
 *
 * Report an allocation after the memory is allocated, and a free before it is freed. Otherwise another thread could
 * appear to get an address that is still in use. */
#ifndef SS_RECORD_EVENTS_BLOCKS_H
#define SS_RECORD_EVENTS_BLOCKS_H

#include "record/store/ledger.h"

/* If a block at that address is still live, its free was missed, and is recorded first. */
SS_API void ss_record_alloc(const ss_block_fact *fact);
/* For a block that exists but whose allocation we did not see. Returns false, and records nothing, if it is known. */
SS_API bool ss_record_adopt(const ss_block_fact *fact);
/* Ignores `bytes`, and an address that is not live. */
SS_API void ss_record_free(const ss_block_fact *fact);
/* The same two for PyTorch's CPU allocator. cpu_blocks.h has a faster way in. */
void ss_write_cpu_alloc(uint64_t address, size_t bytes);
void ss_write_cpu_free(uint64_t address);
/* A request that failed. Ignores `address`. */
SS_API void ss_record_oom(const ss_block_fact *fact);
/* Sets a live block's owner, its label or both. SS_OWNER_OTHER and NULL leave them as they are. SS_OWNER_INPUT never
 * replaces another owner. False when there is no block at that address. */
SS_API bool ss_record_tag(ss_device device, uint64_t address, ss_owner owner, const char *label);

#endif
