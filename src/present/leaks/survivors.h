/* survivors.h - the answer of `leaks --between`. */
#ifndef SS_PRESENT_LEAKS_SURVIVORS_H
#define SS_PRESENT_LEAKS_SURVIVORS_H

#include "model/trace.h"

ss_status ss_answer_survivors(ss_trace *trace, const char *mark, int64_t first, bool as_json, ss_error *err);

#endif
