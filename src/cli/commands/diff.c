#include "cli/answer.h"
#include "cli/step_range.h"
#include "present/diff/output.h"

enum { DEFAULT_TOP = 5, DEFAULT_TOP_OF_ONE = 20 };

static ss_status choose_steps(const ss_arguments *arguments, ss_diff_input *a, ss_diff_input *b, ss_error *err)
{
    SS_TRY(ss_argument_steps(arguments, &a->steps, err));
    SS_TRY(ss_argument_step_range(arguments, "against", &b->steps, err));
    if (arguments->operand_count < 2 && !(a->steps.chosen && b->steps.chosen))
        return ss_fail(err, SS_ERR_USAGE, "diff needs two records, or one with both --steps and --against");
    if (!b->steps.chosen)
        b->steps = a->steps;
    return SS_OK;
}

static ss_status open_operand(const ss_arguments *arguments, size_t index, ss_trace **out, ss_error *err)
{
    ss_arguments one = *arguments;
    one.operands += index;
    one.operand_count = SS_MIN(one.operand_count, 1U);
    return ss_cli_open(&one, out, err);
}

static ss_status answer(const ss_arguments *arguments, ss_diff_input a, ss_diff_input b, ss_error *err)
{
    const char *only = ss_argument_text(arguments, "by");
    int64_t top = only ? DEFAULT_TOP_OF_ONE : DEFAULT_TOP;
    SS_TRY(ss_argument_number(arguments, "top", &top, err));
    ss_diff diff;
    ss_status status = ss_diff_analyze(a, b, &diff, err);
    if (status == SS_OK && ss_argument_text(arguments, "json")) {
        ss_json json = ss_begin_json(ss_trace_is_complete(a.trace) ? b.trace : a.trace);
        ss_write_diff(&json, &diff);
        ss_end_json(&json);
    } else if (status == SS_OK) {
        ss_print_diff(&diff, only, (size_t)top);
        ss_print_flaws(stdout, a.trace);
        if (b.trace != a.trace)
            ss_print_flaws(stdout, b.trace);
    }
    ss_diff_release(&diff);
    return status;
}

static int run(const ss_arguments *arguments)
{
    ss_error err;
    ss_diff_input a = {0};
    ss_diff_input b = {0};
    ss_trace *second = NULL;
    ss_status status = choose_steps(arguments, &a, &b, &err);
    if (status == SS_OK)
        status = open_operand(arguments, 0, &a.trace, &err);
    if (status == SS_OK && arguments->operand_count == 2)
        status = open_operand(arguments, 1, &second, &err);
    b.trace = second ? second : a.trace;
    if (status == SS_OK)
        status = answer(arguments, a, b, &err);
    ss_trace_destroy(second);
    ss_trace_destroy(a.trace);
    return ss_cli_exit_status(status, &err);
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
    .run = run,
};
