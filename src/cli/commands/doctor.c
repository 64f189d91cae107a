/* The checks need PyTorch's own counters, so they are in python/stepscope/_doctor. */
#include "cli/command.h"
#include "launch/installation.h"
#include "launch/mstx.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int run(const ss_arguments *arguments)
{
    char python[PATH_MAX];
    char *command[] = {(char *)ss_find_python(python), "-m", "stepscope._doctor",
                       ss_argument_text(arguments, "json") ? "--json" : NULL, NULL};
    unsetenv("STEPSCOPE_OUTPUT"); /* it makes recordings of its own */
    ss_arrange_mstx();
    execvp(command[0], command);
    ss_error err;
    return ss_cli_exit_status(ss_fail_errno(&err, "cannot run %s", command[0]), &err);
}

const ss_command ss_command_doctor = {
    .name = "doctor",
    .purpose = "try each probe on each device, and check it against PyTorch's own counters",
    .operands = "",
    .example = "stepscope doctor",
    .options = (const ss_option[]){SS_OPTION_JSON, {0}},
    .run = run,
};
