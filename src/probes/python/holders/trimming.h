/* trimming.h - the length at which the user's source cuts a container back.
 *
 * Until it is full, such a container grows just as a leak does, and only the code can tell the two apart. */
#ifndef SS_PROBES_PYTHON_HOLDERS_TRIMMING_H
#define SS_PROBES_PYTHON_HOLDERS_TRIMMING_H

#include "probes/python/holders/chain.h"

/* It reads the function or module whose variable leads to the container, the methods of the object that has it, and the
 * functions that those pass it to. 0 when none of them cuts it back; SS_COMPUTED_LIMIT when only running them would
 * tell to what length. */
int64_t ss_trimmed_length(PyObject *container, ss_chain *chain);

#endif
