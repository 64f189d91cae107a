/* output.h - the files that commands write. Check every name before writing the first file. */
#ifndef SS_CLI_OUTPUT_H
#define SS_CLI_OUTPUT_H

#include "export/output.h"
#include "model/trace.h"

/* Fails when a name leads to a script, or to what was read from `inputs` into `trace`. Call it before redacting.
 * `inputs` ends with NULL; when it is empty, the trace's own path is meant. */
ss_status ss_spare_inputs(const char *const *names, size_t count, char *const *inputs, const ss_trace *trace,
                          ss_error *err);
/* For a name that the user did not spell out. Fails when it is taken by a file that stepscope did not write. */
ss_status ss_spare_foreign_file(const char *name, ss_error *err);

/* As ss_output_open(), and a signal removes the unfinished file. Only one can be open at a time. */
ss_status ss_open_guarded_output(const char *name, ss_output **out, ss_error *err);

#endif
