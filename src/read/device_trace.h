/* device_trace.h - joins a trace of device activity alone to a record of the host.
 *
 * Its launches go onto the host's own threads, and so fall inside the operators that made them. */
#ifndef SS_READ_DEVICE_TRACE_H
#define SS_READ_DEVICE_TRACE_H

#include "model/trace.h"

/* Adds the runtime calls and device work of `trace` to the events of `host`. They are held in memory. */
ss_status ss_device_trace_merge(ss_process *host, const ss_trace *trace, ss_error *err);

#endif
