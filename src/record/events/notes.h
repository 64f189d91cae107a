/* notes.h - records notes and properties. They go into the logs, so they stay when segments are deleted. */
#ifndef SS_RECORD_EVENTS_NOTES_H
#define SS_RECORD_EVENTS_NOTES_H

#include "base/error.h"

#include <stdint.h>

/* `stack` may be 0. docs/internals/format.md lists the topics. */
SS_API void ss_record_note(const char *topic, const char *text, uint32_t stack, int64_t value);
SS_API void ss_record_property(const char *key, const char *value);

#endif
