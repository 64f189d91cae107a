/* operators.h - records operators, which nest on their thread. This is the hot path. */
#ifndef SS_RECORD_EVENTS_OPERATORS_H
#define SS_RECORD_EVENTS_OPERATORS_H

#include "base/error.h"
#include "record/events/operator_facts.h"

SS_API void ss_record_operator_begin(const ss_operator_fact *fact);
/* `key` is not NULL. Does nothing for an operator that this thread was not seen to begin. */
SS_API void ss_record_operator_end(const void *key);

#endif
