/* memory.h - records the blocks that an allocator reports to mstx. These calls come under that allocator's lock. */
#ifndef SS_PROBES_MSTX_MEMORY_H
#define SS_PROBES_MSTX_MEMORY_H

#include "probes/mstx/domains.h"
#include "probes/mstx/interface.h"

void ss_mstx_record_heap(ss_mstx_domain_kind kind, const ss_mstx_extent *heap);
void ss_mstx_record_region(ss_mstx_domain_kind kind, const ss_mstx_extent *region);
void ss_mstx_record_release(ss_mstx_domain_kind kind, const ss_mstx_reference *region);

#endif
