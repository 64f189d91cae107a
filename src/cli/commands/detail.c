#include "capture/format.h"
#include "capture/statements.h"
#include "cli/command.h"

#include <fcntl.h>
#include <unistd.h>

enum { DEFAULT_STEPS = 3 };

static ss_status leave_request(const char *folder, int64_t steps, ss_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" SS_REQUEST_FILE, folder);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    ss_status status = descriptor >= 0 && dprintf(descriptor, "%" PRId64 "\n", steps) > 0
                           ? SS_OK
                           : ss_fail_errno(err, "cannot write %s", path);
    if (descriptor >= 0)
        close(descriptor);
    return status;
}

static bool may_be_running(const ss_process *process)
{
    return ss_process_property_is(process, "ending", "running") || ss_process_property(process, SS_PROPERTY_ELSEWHERE);
}

static ss_status run(ss_call *call, ss_error *err)
{
    int64_t steps = DEFAULT_STEPS;
    SS_TRY(ss_option_number(call, "count", &steps, err));
    SS_TRY(ss_call_open(call, err));
    const ss_trace *trace = call->trace;
    size_t asked = 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        const ss_process *process = trace->processes.items[i];
        if (!may_be_running(process) || !ss_process_property(process, "folder"))
            continue;
        SS_TRY(leave_request(ss_process_property(process, "folder"), steps, err));
        asked++;
    }
    if (!asked)
        return ss_fail(err, SS_ERR_NO_DATA, "%s is not the capture of a running job", trace->path);
    ss_print_line(stdout,
                  "asked %zu rank%s for %" PRId64 " steps at level full; then see stepscope ops --by name,shape", asked,
                  asked == 1 ? "" : "s", steps);
    return SS_OK;
}

const ss_command ss_command_detail = {
    .name = "detail",
    .purpose = "ask a running job to record its next few steps at level full",
    .operands = "[PATH]",
    .example = "stepscope detail -n 5",
    .options =
        (const ss_option[]){
            {"count", 'n', "N", "how many steps; 3 by default"},
            SS_OPTION_RANK,
            {0},
        },
    .max_operands = 1,
    .run = run,
};
