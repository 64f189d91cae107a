/* trimming.h - asks python/stepscope/_trimming.py at what length the user's code cuts a container back.
 *
 * Python code lets other threads run, so none may run during a search. Questions are collected while the search lasts,
 * and answered once it has let go of the heap. */
#ifndef SS_PROBES_PYTHON_HOLDERS_TRIMMING_H
#define SS_PROBES_PYTHON_HOLDERS_TRIMMING_H

#include "probes/python/holders/chain.h"

/* Returns the question's id, which is the same for the same holder in the next search. 0 when memory runs out. */
uint64_t ss_trimming_ask(const ss_chain *chain);
/* `deadline` is by ss_heap_now(). False when a signal handler raised; its error is left set. */
bool ss_trimming_answer(PyObject *reader, int64_t deadline);
/* The latest answer: a length, SS_COMPUTED_LIMIT, or 0 when nothing cuts it back. -1 before the first answer. */
int64_t ss_trimmed_length(uint64_t question);
void ss_trimming_forget(void);

#endif
