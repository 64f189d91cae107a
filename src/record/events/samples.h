/* samples.h - records where one thread was, as seen from another. */
#ifndef SS_RECORD_EVENTS_SAMPLES_H
#define SS_RECORD_EVENTS_SAMPLES_H

#include "record/thread/writer.h"

/* `writer` is the caller's own, entered. */
SS_API void ss_write_sample(ss_writer *writer, uint32_t thread, uint32_t stack, ss_sample_kind kind);

#endif
