#include "cli/answer.h"

#include "capture/location.h"
#include "cli/meter.h"
#include "model/stored_digest.h"

#include <limits.h>
#include <stdlib.h>

static ss_status open_paths(const char *const *paths, size_t count, ss_trace **out, ss_error *err)
{
    ss_meter meter;
    ss_open_options options = ss_meter_start(&meter);
    ss_status status = ss_trace_open(paths, count, &options, out, err);
    ss_meter_stop(&meter);
    return status;
}

/* A digest may lie beside the capture that it was made from. */
static ss_status leave_out_digests(ss_trace *trace, ss_error *err)
{
    size_t digests = ss_count_stored_digests(trace);
    if (!digests)
        return SS_OK;
    if (digests == trace->processes.count)
        return ss_fail(err, SS_ERR_NO_DATA, "%s: only ranks, summary and check read digests; give the capture itself",
                       trace->path);
    size_t kept = 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        if (ss_stored_digest(trace->processes.items[i]))
            ss_process_destroy(trace->processes.items[i]);
        else
            trace->processes.items[kept++] = trace->processes.items[i];
    }
    trace->processes.count = kept;
    return ss_trace_add_remark(trace, err, "passed over the digests, which only ranks, summary and check read");
}

ss_status ss_cli_open(const ss_arguments *arguments, ss_trace **out, ss_error *err)
{
    *out = NULL;
    int64_t rank = SS_ALL_RANKS;
    SS_TRY(ss_argument_number(arguments, "rank", &rank, err));
    if (arguments->operand_count) {
        SS_TRY(open_paths((const char *const *)arguments->operands, arguments->operand_count, out, err));
    } else {
        char latest[PATH_MAX];
        SS_TRY(ss_latest_capture(latest, sizeof latest, err));
        SS_TRY(open_paths((const char *const[]){latest}, 1, out, err));
    }
    ss_status status = rank == SS_ALL_RANKS ? SS_OK : ss_trace_keep_rank(*out, (int)SS_MIN(rank, INT_MAX), err);
    if (status == SS_OK && !arguments->command->reads_digests)
        status = leave_out_digests(*out, err);
    if (status != SS_OK) {
        ss_trace_destroy(*out);
        *out = NULL;
    }
    return status;
}

int ss_cli_answer(const ss_arguments *arguments, ss_answer answer)
{
    ss_error err;
    ss_trace *trace;
    ss_status status = ss_cli_open(arguments, &trace, &err);
    if (status == SS_OK)
        status = answer(trace, arguments, &err);
    if (status == SS_OK && !ss_argument_text(arguments, "json"))
        ss_print_flaws(stdout, trace);
    ss_trace_destroy(trace);
    return ss_cli_exit_status(status, &err);
}

int ss_cli_run(ss_arguments *arguments)
{
    const ss_command *command = arguments->command;
    ss_error err;
    ss_status status = SS_OK;
    void *request = NULL;
    if (command->parse) {
        arguments->request = request = calloc(1, command->request_size);
        status = request ? command->parse(arguments, request, &err) : ss_fail_nomem(&err);
    }
    int exit_status;
    if (status != SS_OK)
        exit_status = ss_cli_exit_status(status, &err);
    else
        exit_status = command->run ? command->run(arguments) : ss_cli_answer(arguments, command->answer);
    free(request);
    return exit_status;
}
