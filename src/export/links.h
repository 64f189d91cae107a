/* links.h - what a timeline must know about a range as it begins, found in a pass of its own: whether an arrow leaves
 * or reaches it, and whether it breaks the nesting of its thread. Ranges are known by their ss_open_range numbers. */
#ifndef SS_EXPORT_LINKS_H
#define SS_EXPORT_LINKS_H

#include "export/export.h"

enum { SS_LINK_LEAVES = 1, SS_LINK_CROSSES = 2 };

typedef struct ss_links {
    SS_VEC(uint8_t) flags; /* two bits a range */
} ss_links;

ss_status ss_links_find(const ss_export_part *part, ss_links *links, ss_error *err);
unsigned ss_links_flags(const ss_links *links, uint64_t number);
void ss_links_release(ss_links *links);

/* The key under which an arrow's other end will look for this range; 0 when no arrow can leave it. */
uint64_t ss_link_source_key(const ss_process *process, const ss_range *range);
/* Removes the entry for the range's source from a map by those keys. False when there is none. */
bool ss_link_take(ss_map *sources, const ss_range *range, uint64_t *value);

#endif
