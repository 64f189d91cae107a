/* overwrite.h - which files a command may replace. Ask about all of its outputs before it writes the first. */
#ifndef SS_CLI_OVERWRITE_H
#define SS_CLI_OVERWRITE_H

#include "cli/command.h"
#include "model/trace.h"

/* Fails when a name leads to what `arguments` had read into `trace`, or to a script. Call it before redacting. */
ss_status ss_spare_inputs(const char *const *names, size_t count, const ss_arguments *arguments, const ss_trace *trace,
                          ss_error *err);
/* For a name that the user did not spell out. Fails when it is taken by a file that stepscope did not write. */
ss_status ss_spare_foreign_file(const char *name, ss_error *err);

#endif
