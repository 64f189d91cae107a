#include "cli/command.h"

enum { DEFAULT_TOP_OF_ONE = 20 };

static ss_status run(ss_call *call, ss_error *err)
{
    ss_diff_input a = {0}, b = {0};
    SS_TRY(ss_option_steps(call, &a.steps, err));
    SS_TRY(ss_option_step_range(call, "against", &b.steps, err));
    if (call->operand_count < 2 && !(a.steps.chosen && b.steps.chosen))
        return ss_fail(err, SS_ERR_USAGE, "diff needs two records, or one with both --steps and --against");
    if (!b.steps.chosen)
        b.steps = a.steps;
    int only = ss_option_choice(call, "by"); /* the choices are in the order of ss_diff_grouping */
    size_t top = only >= 0 && !ss_option_text(call, "top") ? DEFAULT_TOP_OF_ONE : call->top;
    SS_TRY(ss_call_open_path(call, call->operands[0], &call->trace, err));
    if (call->operand_count == 2)
        SS_TRY(ss_call_open_path(call, call->operands[1], &call->other_trace, err));
    a.trace = call->trace;
    b.trace = call->other_trace ? call->other_trace : a.trace;
    ss_diff diff;
    ss_status status = ss_diff_analyze(a, b, &diff, err);
    if (status == SS_OK && ss_option_text(call, "json")) {
        ss_write_diff(ss_call_answer(call, ss_trace_is_complete(a.trace) ? b.trace : a.trace), &diff);
    } else if (status == SS_OK) {
        ss_call_answer(call, b.trace);
        ss_print_diff(call->out, &diff, only, top);
        if (a.trace != b.trace)
            ss_print_flaws(call->out, a.trace);
    }
    ss_diff_release(&diff);
    return status;
}

const ss_command ss_command_diff = {
    .name = "diff",
    .purpose = "what changed in time and memory between two runs, or two steps of one",
    .operands = "[A [B]]",
    .example = "stepscope diff before after\n  stepscope diff run --steps 5 --against 25",
    .options = (const ss_option[]){{"by", 0, "phase|operator|module|line|owner", "only this grouping, in more detail"},
                                   SS_OPTION_STEPS,
                                   {"against", 0, "A:B", "the second side's steps, if not the same"},
                                   SS_OPTION_RANK,
                                   SS_OPTION_TOP,
                                   SS_OPTION_JSON,
                                   {0}},
    .max_operands = 2,
    .top = 5,
    .run = run,
};
