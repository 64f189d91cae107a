/* rival.h - finds a leak behind a bounded container that is still filling with blocks from the same site. */
#ifndef SS_PROBES_PYTHON_HOLDERS_RIVAL_H
#define SS_PROBES_PYTHON_HOLDERS_RIVAL_H

#include "probes/python/holders/choice.h"

/* `chosen`, unless it is bounded and a container that is not has been seen to grow beside it. Updates quarry->rival. */
ss_choice ss_prefer_rival(const ss_heap *heap, const ss_quarry *quarry, ss_choice chosen);

#endif
