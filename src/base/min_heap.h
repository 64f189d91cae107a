/* min_heap.h - pairs, of which items[0] is the least: by key, then by value. A zeroed heap is valid and empty. */
#ifndef SS_BASE_MIN_HEAP_H
#define SS_BASE_MIN_HEAP_H

#include "base/pairs.h"

typedef SS_VEC(ss_pair) ss_min_heap;

/* False when memory runs out, which it cannot just after a pop. */
bool ss_min_heap_push(ss_min_heap *heap, ss_pair pair);
/* Takes out the least. There must be one. */
ss_pair ss_min_heap_pop(ss_min_heap *heap);

#endif
