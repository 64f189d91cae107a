/* ranges.h - records marks, and ranges that are known by an id, so that they need not nest.
 *
 * Their names are stored in the event, since programs make up new ones without end ("step 1041"). */
#ifndef SS_RECORD_EVENTS_RANGES_H
#define SS_RECORD_EVENTS_RANGES_H

#include "record/events/operator_facts.h"
#include "record/thread/writer.h"

/* Returns the id to end it with; 0 when nothing is being recorded. */
SS_API uint64_t ss_record_range_begin(const ss_range_fact *fact);
/* From any thread. Ignores 0, and an id from an earlier recording. */
SS_API void ss_record_range_end(uint64_t id);
SS_API void ss_record_mark(const char *name, size_t length);

/* For callers that have entered already. The event's time is left in writer->position.time. */
uint64_t ss_write_range_begin(ss_writer *writer, const ss_range_fact *fact);
/* False when nothing was written. */
bool ss_write_range_end(ss_writer *writer, uint64_t id);

#endif
