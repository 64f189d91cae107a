#include "analyze/results.h"
#include "cli/answer.h"
#include "cli/step_range.h"
#include "present/memory/output.h"

enum { DEFAULT_TOP = 10 };

typedef struct request {
    ss_memory_options options;
    ss_memory_view view;
} request;

static bool parse_time(const char *text, ss_time *time)
{
    static const struct {
        const char *name;
        double nanoseconds;
    } units[] = {{"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};
    char *unit;
    double number = strtod(text, &unit);
    for (size_t i = 0; i < SS_COUNT(units); i++) {
        double nanoseconds = number * units[i].nanoseconds;
        if (unit != text && strcmp(unit, units[i].name) == 0 && nanoseconds >= 0 && nanoseconds < 1e18) {
            *time = (ss_time)(nanoseconds + 0.5);
            return true;
        }
    }
    return false;
}

static ss_status parse_moment(const char *text, request *wanted, ss_error *err)
{
    static const char *const names[SS_MOMENT_COUNT] = {
        [SS_AT_PEAK] = "peak", [SS_AFTER_STEP] = "step", [SS_AT_FAILURE] = "failure", [SS_AT_END] = "end"};
    for (int kind = 0; kind < SS_MOMENT_COUNT; kind++) {
        if (names[kind] && strcmp(text, names[kind]) == 0) {
            wanted->view.moment = kind;
            return SS_OK;
        }
    }
    if (!parse_time(text, &wanted->options.chosen_time))
        return ss_fail(err, SS_ERR_USAGE,
                       "--at takes peak, step, failure, end or a time such as 1.5s or 40ms, not '%s'", text);
    wanted->options.has_chosen_time = true;
    wanted->view.moment = SS_AT_CHOSEN;
    return SS_OK;
}

static ss_status parse_request(const ss_arguments *arguments, void *out, ss_error *err)
{
    static const char *const groupings[SS_GROUPING_COUNT] = {"line", "module", "label"};
    request *wanted = out;
    *wanted = (request){.view = {.per_step = ss_argument_text(arguments, "per-step")}};
    const char *by = ss_argument_text(arguments, "by");
    for (size_t i = 0; by && i < SS_GROUPING_COUNT; i++)
        wanted->view.groupings |= strcmp(by, groupings[i]) == 0 ? 1U << i : 0;
    const char *at = ss_argument_text(arguments, "at");
    wanted->view.moment_is_chosen = at != NULL;
    if (at)
        SS_TRY(parse_moment(at, wanted, err));
    int64_t top = DEFAULT_TOP;
    SS_TRY(ss_argument_number(arguments, "top", &top, err));
    wanted->view.top = (size_t)top;
    SS_TRY(ss_argument_steps(arguments, &wanted->options.steps, err));
    wanted->view.steps = wanted->options.steps;
    return SS_OK;
}

static ss_status answer(ss_trace *trace, const ss_arguments *arguments, ss_error *err)
{
    const request *wanted = arguments->request;
    bool wants_json = ss_argument_text(arguments, "json");
    ss_results results;
    ss_status status = ss_results_compute(trace, &(ss_results_options){.memory = wanted->options},
                                          SS_FACT_HOLDINGS | SS_FACT_POOLS, &results, err);
    const ss_memory *memory = ss_results_memory(&results);
    const ss_pools *pools = ss_results_pools(&results);
    if (status == SS_OK && wants_json) {
        ss_json json = ss_begin_json(trace);
        ss_memory_write_json(&json, memory, pools);
        ss_end_json(&json);
    } else if (status == SS_OK && memory->count) {
        ss_memory_print(stdout, memory, pools, &wanted->view);
    } else if (status == SS_OK) {
        puts("No allocations are on record. `stepscope run` records them; torch.profiler needs profile_memory=True.");
    }
    ss_results_release(&results);
    return status;
}

const ss_command ss_command_memory = {
    .name = "memory",
    .purpose = "the peak, and who holds it: by owner, source line, module and label",
    .operands = "[PATH...]",
    .example = "stepscope memory --by module --at step",
    .options =
        (const ss_option[]){
            {"at", 0, "MOMENT", "peak (default), step (after the last), failure, end, or a time since the start: 1.5s"},
            {"by", 0, "line|module|label", "only this table"},
            {"per-step", 0, NULL, "add each step's peak, and the owners after it"},
            SS_OPTION_STEPS,
            SS_OPTION_WINDOW,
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
