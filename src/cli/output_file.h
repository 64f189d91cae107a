/* output_file.h - the file that a command writes, which a signal never leaves half done. */
#ifndef SS_CLI_OUTPUT_FILE_H
#define SS_CLI_OUTPUT_FILE_H

#include "export/output.h"

/* One is open at a time. Commit or discard it. Ask overwrite.h first. */
ss_status ss_cli_open_output(const char *name, ss_output **out, ss_error *err);

#endif
