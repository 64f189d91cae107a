/* pairs.h - a list of keys and values that are added, and then looked up, nearly in order of key.
 *
 * For millions of those it beats a map, whose every access misses the cache. A zeroed list is valid and empty. */
#ifndef SS_BASE_PAIRS_H
#define SS_BASE_PAIRS_H

#include "base/vec.h"

#include <stdint.h>

typedef struct ss_pair {
    uint64_t key, value;
} ss_pair;

typedef SS_VEC(ss_pair) ss_pairs;

/* By key; equal keys keep their order. False when memory runs out. */
bool ss_pairs_sort(ss_pairs *pairs);
/* The first pair with the key in a sorted list, or NULL. The search starts from *place, and leaves that for the next.
 */
ss_pair *ss_pairs_find(const ss_pairs *pairs, uint64_t key, size_t *place);

#endif
