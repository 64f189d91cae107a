/* blocks.h - records memory. Report an allocation after it is made and a free before it is, or another thread could be
 * seen to take an address that is still in use. Nothing here waits for the GIL. */
#ifndef SS_RECORD_EVENTS_BLOCKS_H
#define SS_RECORD_EVENTS_BLOCKS_H

#include "record/store/ledger.h"

/* A live block at the same address must have been freed unseen, and is recorded so. */
SS_API void ss_record_alloc(const ss_block_fact *fact);
/* For a block that is met and not seen to be made. False, and nothing is recorded, when the address is known. */
SS_API bool ss_record_adopt(const ss_block_fact *fact);
/* Ignores `bytes`, and an address that is not live. */
SS_API void ss_record_free(const ss_block_fact *fact);
/* The same two for PyTorch's CPU allocator. cpu_blocks.h has a faster way in. */
void ss_write_cpu_alloc(uint64_t address, size_t bytes);
void ss_write_cpu_free(uint64_t address);
/* A request that failed. Ignores `address`. */
SS_API void ss_record_oom(const ss_block_fact *fact);
/* States a live block's owner, its label or both; SS_OWNER_OTHER and NULL leave them as they are. SS_OWNER_INPUT
 * displaces no other owner. False when there is no block at that address. */
SS_API bool ss_record_tag(ss_device device, uint64_t address, ss_owner owner, const char *label);

#endif
