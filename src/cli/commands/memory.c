#include "cli/command.h"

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

static ss_status parse_moment(const char *text, ss_memory_view *view, ss_memory_options *options, ss_error *err)
{
    static const char *const names[SS_MOMENT_COUNT] = {
        [SS_AT_PEAK] = "peak", [SS_AFTER_STEP] = "step", [SS_AT_FAILURE] = "failure", [SS_AT_END] = "end"};
    for (int kind = 0; kind < SS_MOMENT_COUNT; kind++) {
        if (names[kind] && strcmp(text, names[kind]) == 0) {
            view->moment = kind;
            return SS_OK;
        }
    }
    if (!parse_time(text, &options->chosen_time))
        return ss_fail(err, SS_ERR_USAGE,
                       "--at takes peak, step, failure, end or a time such as 1.5s or 40ms, not '%s'", text);
    options->has_chosen_time = true;
    view->moment = SS_AT_CHOSEN;
    return SS_OK;
}

static ss_status run(ss_call *call, ss_error *err)
{
    const char *at = ss_option_text(call, "at");
    ss_results_options options = {0};
    ss_memory_view view = {.grouping = ss_option_choice(call, "by"),
                           .moment_is_chosen = at,
                           .top = call->top,
                           .per_step = ss_option_text(call, "per-step")};
    if (at)
        SS_TRY(parse_moment(at, &view, &options.memory, err));
    SS_TRY(ss_option_steps(call, &view.steps, err));
    options.memory.steps = view.steps;
    SS_TRY(ss_call_open(call, err));
    SS_TRY(ss_results_compute(call->trace, &options, SS_FACT_HOLDINGS | SS_FACT_POOLS, &call->results, err));
    ss_json *json = ss_call_answer(call, call->trace);
    if (json)
        ss_write_memory(json, &call->results.memory, &call->results.pools);
    else
        ss_print_memory(call->out, &call->results.memory, &call->results.pools, &view);
    return SS_OK;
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
    .top = 10,
    .run = run,
};
