/* panels.h - the two parts of `stepscope top`. */
#ifndef SS_PRESENT_PANELS_H
#define SS_PRESENT_PANELS_H

#include "model/trace.h"

#include <stdio.h>

/* Step time, throughput and ranks over the latest steps. It reads no events, so it is quick. */
ss_status ss_print_progress_panel(FILE *out, ss_trace *trace, size_t columns, ss_error *err);
/* Memory by owner, and findings. It reads the whole record. */
ss_status ss_print_verdict_panel(FILE *out, ss_trace *trace, ss_error *err);
bool ss_job_is_running(const ss_trace *trace);

#endif
