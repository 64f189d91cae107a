/* links.h - a first pass over the ranges, which finds what a timeline must know as each range begins: whether an arrow
 * starts at it, and whether it breaks the nesting of its thread. A range is identified by ss_open_range.number. */
#ifndef SS_EXPORT_LINKS_H
#define SS_EXPORT_LINKS_H

#include "export/export.h"

enum { SS_LINK_LEAVES = 1, SS_LINK_CROSSES = 2 };

typedef SS_VEC(uint8_t) ss_links; /* two bits a range */

ss_status ss_links_find(const ss_export_part *part, ss_links *links, ss_error *err);
unsigned ss_links_flags(const ss_links *links, uint64_t number);

/* The key by which a kernel or a backward node finds this range as its source. 0 when no arrow can start here. */
uint64_t ss_link_source_key(const ss_process *process, const ss_range *range);
/* Removes the entry for the range's source from a map by those keys. False when there is none. */
bool ss_link_take(ss_map *sources, const ss_range *range, uint64_t *value);

#endif
