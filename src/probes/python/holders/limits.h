/* limits.h - whether a container that is filling up will stop, and where. */
#ifndef SS_PROBES_PYTHON_HOLDERS_LIMITS_H
#define SS_PROBES_PYTHON_HOLDERS_LIMITS_H

#include "capture/holder_note.h"
#include "probes/python/holders/chain.h"

/* A deque's maxlen, an lru_cache's maxsize or the size of an array of objects; 0 for anything else. */
int64_t ss_own_limit(PyObject *container);
/* Sets the limit of a holder whose items have been counted, and the flags that go with it. Where the user's code may
 * set the limit, it returns a question about that (trimming.h), and otherwise 0. */
uint64_t ss_find_limit(PyObject *container, const ss_chain *chain, ss_holder *holder);
/* Adds the latest answer to that question. False when there is none yet. */
bool ss_apply_trimmed_length(uint64_t question, ss_holder *holder);

#endif
