#include "cli/command.h"

static ss_status run(ss_call *call, ss_error *err)
{
    ss_step_range steps;
    SS_TRY(ss_option_steps(call, &steps, err));
    int64_t idle_operators = SS_UNKNOWN;
    SS_TRY(ss_option_number(call, "idle", &idle_operators, err));
    SS_TRY(ss_call_open(call, err));
    ss_wastes wastes;
    ss_status status = ss_waste_analyze(call->trace, steps, idle_operators, &wastes, err);
    ss_json *json = status == SS_OK ? ss_call_answer(call, call->trace) : NULL;
    if (json)
        ss_write_waste(json, &wastes);
    else if (status == SS_OK)
        ss_print_waste(call->out, &wastes, call->top);
    ss_wastes_release(&wastes);
    return status;
}

const ss_command ss_command_waste = {
    .name = "waste",
    .purpose = "memory allocated early, released late or left idle, by how much of the peak a fix saves",
    .operands = "[PATH...]",
    .example = "stepscope run --level full train.py && stepscope waste",
    .options =
        (const ss_option[]){{"idle", 0, "N", "a block is idle when more than N operators run between two of its uses"},
                            SS_OPTION_STEPS,
                            SS_OPTION_RANK,
                            SS_OPTION_TOP,
                            SS_OPTION_JSON,
                            {0}},
    .max_operands = SIZE_MAX,
    .top = 10,
    .run = run,
};
