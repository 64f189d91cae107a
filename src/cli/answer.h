/* answer.h - what every command that reads a trace does first and last. */
#ifndef SS_CLI_ANSWER_H
#define SS_CLI_ANSWER_H

#include "cli/command.h"
#include "model/trace.h"
#include "present/flaws.h"

/* Opens the operands, or the latest capture when there are none, and applies --rank. */
ss_status ss_cli_open(const ss_arguments *arguments, ss_trace **out, ss_error *err);
/* Opens the trace, calls `answer`, and returns the exit status. Without --json it then prints the trace's flaws. */
int ss_cli_answer(const ss_arguments *arguments, ss_answer answer);
/* Has the command parse its options and then run or answer. Returns the exit status. */
int ss_cli_run(ss_arguments *arguments);

#endif
