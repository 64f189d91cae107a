#include "cli/command.h"

static ss_status list_survivors(ss_call *call, const char *mark, ss_error *err)
{
    int64_t first = 0;
    SS_TRY(ss_option_number(call, "from", &first, err));
    SS_TRY(ss_call_open(call, err));
    const ss_trace *trace = call->trace;
    if (!(ss_trace_has(trace) & SS_HAS_MEMORY))
        return ss_fail(err, SS_ERR_NO_DATA, "%s has no allocations", trace->path);
    ss_survivors *found = calloc(trace->processes.count, sizeof *found);
    if (!found)
        return ss_fail_nomem(err);
    ss_status status = SS_OK;
    for (size_t i = 0; status == SS_OK && i < trace->processes.count; i++)
        if (trace->processes.items[i]->role == SS_ROLE_RANK)
            status = ss_survivors_find(trace->processes.items[i], mark, first, &found[i], err);
    ss_json *json = status == SS_OK ? ss_call_answer(call, trace) : NULL;
    if (json)
        ss_write_survivors(json, trace, found);
    else if (status == SS_OK)
        ss_print_survivors(call->out, trace, found, first);
    for (size_t i = 0; i < trace->processes.count; i++)
        ss_vec_release(&found[i].blocks);
    free(found);
    return status;
}

static ss_status run(ss_call *call, ss_error *err)
{
    const char *mark = ss_option_text(call, "between");
    if (mark)
        return list_survivors(call, mark, err);
    if (ss_option_text(call, "from"))
        return ss_fail(err, SS_ERR_USAGE, "--from goes with --between");
    SS_TRY(ss_call_open(call, err));
    SS_TRY(ss_results_compute(call->trace, NULL, SS_FACT_LEAKS, &call->results, err));
    ss_json *json = ss_call_answer(call, call->trace);
    if (json)
        ss_write_leaks(json, &call->results.leaks);
    else
        ss_print_leaks(call->out, call->trace, &call->results.leaks, call->top);
    return SS_OK;
}

const ss_command ss_command_leaks = {
    .name = "leaks",
    .purpose = "which memory keeps growing, where it is allocated, and what holds it",
    .operands = "[PATH...]",
    .example = "stepscope leaks",
    .options = (const ss_option[]){{"between", 0, "MARK",
                                    "instead, what is allocated between two such marks and outlives the third"},
                                   {"from", 0, "N", "the first of those marks, counted from 0"},
                                   SS_OPTION_RANK,
                                   SS_OPTION_TOP,
                                   SS_OPTION_JSON,
                                   {0}},
    .max_operands = SIZE_MAX,
    .top = 10,
    .run = run,
};
