/* The checks need PyTorch's own counters, so they are in python/stepscope/_doctor. */
#include "cli/command.h"
#include "launch/installation.h"

#include <unistd.h>

static ss_status run(ss_call *call, ss_error *err)
{
    char python[PATH_MAX];
    char *command[] = {(char *)ss_find_python(python), "-m", "stepscope._doctor",
                       ss_option_text(call, "json") ? "--json" : NULL, NULL};
    unsetenv("STEPSCOPE_OUTPUT"); /* it makes recordings of its own */
    ss_arrange_mstx();
    execvp(command[0], command);
    return ss_fail_errno(err, "cannot run %s", command[0]);
}

const ss_command ss_command_doctor = {
    .name = "doctor",
    .purpose = "try each probe on each device, and check it against PyTorch's own counters",
    .operands = "",
    .example = "stepscope doctor",
    .options = (const ss_option[]){SS_OPTION_JSON, {0}},
    .run = run,
};
