#include "cli/command.h"

static ss_status run(ss_call *call, ss_error *err)
{
    SS_TRY(ss_call_open(call, err));
    SS_TRY(ss_results_compute(call->trace, NULL, SS_FACT_WATCHES, &call->results, err));
    ss_json *json = ss_call_answer(call, call->trace);
    if (json)
        ss_write_watches(json, &call->results.watches);
    else
        ss_print_watches(call->out, &call->results.watches, call->top);
    return SS_OK;
}

const ss_command ss_command_watch = {
    .name = "watch",
    .purpose = "which operator changed a watched tensor, or put NaN or Inf into it",
    .operands = "[PATH...]",
    .example = "stepscope watch    # after a run that called stepscope.watch(tensor, \"name\")",
    .options = (const ss_option[]){SS_OPTION_RANK, SS_OPTION_TOP, SS_OPTION_JSON, {0}},
    .max_operands = SIZE_MAX,
    .top = 5,
    .run = run,
};
