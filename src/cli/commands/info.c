#include "cli/command.h"

static ss_status run(ss_call *call, ss_error *err)
{
    SS_TRY(ss_call_open(call, err));
    ss_json *json = ss_call_answer(call, call->trace);
    if (json)
        ss_write_info(json, call->trace);
    else
        ss_print_info(call->out, call->trace);
    return SS_OK;
}

const ss_command ss_command_info = {
    .name = "info",
    .purpose = "what a capture or a trace holds, and whether it is whole",
    .operands = "[PATH...]",
    .example = "stepscope info traces/",
    .options = (const ss_option[]){SS_OPTION_RANK, SS_OPTION_JSON, {0}},
    .max_operands = SIZE_MAX,
    .run = run,
};
