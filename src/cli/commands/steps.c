#include "analyze/results.h"
#include "cli/answer.h"
#include "cli/step_range.h"
#include "present/steps/output.h"
#include "present/timing.h"

enum { DEFAULT_TOP = 10, EVENT_LIMIT = 20000000 };

typedef SS_VEC(ss_rank_steps) rank_list;

typedef struct request {
    ss_timing_options options;
    ss_steps_view view;
} request;

static ss_status parse_request(const ss_arguments *arguments, void *out, ss_error *err)
{
    request *asked = out;
    int64_t top = DEFAULT_TOP;
    SS_TRY(ss_argument_number(arguments, "top", &top, err));
    asked->view = (ss_steps_view){.top = top ? (size_t)top : SIZE_MAX, .each = ss_argument_text(arguments, "each")};
    return ss_argument_timing(arguments, &asked->options, err);
}

static ss_status list_ranks(const ss_results *results, rank_list *ranks, ss_error *err)
{
    SS_VEC_EACH (const ss_rank_facts, facts, &results->per_rank) {
        if (!ss_vec_push(ranks, (ss_rank_steps){.stack_times = facts->stack_times, .pace = facts->pace}))
            return ss_fail_nomem(err);
        ss_rank_steps *rank = ss_vec_last(ranks);
        if (!ss_costs_by_module(&rank->stack_times, &rank->modules) ||
            !ss_costs_by_line(&rank->stack_times, SS_MEASURE_COUNT, &rank->lines))
            return ss_fail_nomem(err);
    }
    return SS_OK;
}

static ss_status answer(ss_trace *trace, const ss_arguments *arguments, ss_error *err)
{
    const request *asked = arguments->request;
    SS_TRY(ss_step_range_check(trace, asked->options.steps, err));
    ss_results_options options = {asked->options, asked->options.steps.chosen ? UINT64_MAX : EVENT_LIMIT};
    ss_results results;
    rank_list ranks = {0};
    ss_status status = ss_results_compute(trace, &options, SS_FACT_STACK_TIMES | SS_FACT_PACE, &results, err);
    if (status == SS_OK)
        status = list_ranks(&results, &ranks, err);
    if (status == SS_OK)
        (ss_argument_text(arguments, "json") ? ss_write_steps : ss_print_steps)(trace, ranks.items, ranks.count,
                                                                                asked->view);
    SS_VEC_EACH (ss_rank_steps, rank, &ranks) {
        ss_vec_release(&rank->modules);
        ss_vec_release(&rank->lines);
    }
    ss_vec_release(&ranks);
    ss_results_release(&results);
    return status;
}

const ss_command ss_command_steps = {
    .name = "steps",
    .purpose = "step time and throughput, split by phase, module and source line",
    .operands = "[PATH...]",
    .example = "stepscope steps --batch-size 256",
    .options =
        (const ss_option[]){
            {"each", 0, NULL, "list every step"},
            SS_OPTION_BATCH_SIZE,
            SS_OPTION_STEPS,
            SS_OPTION_RANK,
            SS_OPTION_TOP,
            SS_OPTION_JSON,
            {0},
        },
    .max_operands = SIZE_MAX,
    .parse = parse_request,
    .request_size = sizeof(request),
    .answer = answer,
};
