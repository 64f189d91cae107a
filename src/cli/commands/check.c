#include "cli/command.h"
#include "read/open.h"

static const double default_tolerance = 0.1;
static const double largest_percentage = 1e4;

static ss_status parse_limits(ss_call *call, ss_limits *limits, ss_error *err)
{
    *limits = (ss_limits){.allows_leaks = ss_option_text(call, "allow-leaks") != NULL,
                          .peak_bytes = SS_UNKNOWN,
                          .tolerance = default_tolerance};
    const char *peak = ss_option_text(call, "max-peak");
    const char *baseline = ss_option_text(call, "baseline");
    const char *tolerance = ss_option_text(call, "tolerance");
    if (peak && !ss_parse_bytes(peak, &limits->peak_bytes))
        return ss_fail(err, SS_ERR_USAGE, "--max-peak needs a size such as 512M or 1.5G, not '%s'", peak);
    if (limits->allows_leaks && !peak && !baseline)
        return ss_fail(err, SS_ERR_USAGE, "--allow-leaks leaves nothing to check; add --max-peak or --baseline");
    if (tolerance && !baseline)
        return ss_fail(err, SS_ERR_USAGE, "--tolerance needs --baseline");
    if (tolerance) {
        char *end;
        double percent = strtod(tolerance, &end);
        if (end == tolerance || (*end && strcmp(end, "%") != 0) || !(percent >= 0 && percent <= largest_percentage))
            return ss_fail(err, SS_ERR_USAGE, "--tolerance needs a percentage such as 5, not '%s'", tolerance);
        limits->tolerance = percent / 100;
    }
    if (baseline)
        SS_TRY(ss_trace_open(&baseline, 1, NULL, &call->other_trace, err));
    limits->baseline = call->other_trace;
    return SS_OK;
}

static int exit_status_of(const ss_checks *checks)
{
    int status = SS_EXIT_DONE;
    SS_VEC_EACH (const ss_check, check, &checks->list) {
        if (check->outcome == SS_CHECK_FAILED)
            return SS_EXIT_LIMIT;
        if (check->outcome == SS_CHECK_UNKNOWN)
            status = SS_EXIT_FAILED;
    }
    return status;
}

static ss_status run(ss_call *call, ss_error *err)
{
    ss_limits limits;
    SS_TRY(parse_limits(call, &limits, err));
    SS_TRY(ss_call_open(call, err));
    ss_checks checks = {0};
    ss_status status = ss_check_limits(call->trace, &limits, &checks, err);
    call->exit_status = exit_status_of(&checks);
    ss_json *json = status == SS_OK ? ss_call_answer(call, call->trace) : NULL;
    if (json)
        ss_write_checks(json, &checks, call->exit_status == SS_EXIT_DONE);
    else if (status == SS_OK)
        ss_print_checks(call->out, &checks);
    ss_checks_release(&checks);
    return status;
}

const ss_command ss_command_check = {
    .name = "check",
    .purpose = "for CI: exit with status 3 on a leak, a peak above a limit, or a step slower than a baseline's",
    .operands = "[PATH...]",
    .example = "stepscope check --max-peak 2G --baseline main.digest",
    .options =
        (const ss_option[]){
            {"max-peak", 0, "SIZE", "the most that one device of one rank may hold"},
            {"baseline", 0, "PATH", "a capture, trace or digest whose step time is the limit, with its noise"},
            {"tolerance", 0, "PERCENT", "the least that counts as noise; by default 10"},
            {"allow-leaks", 0, NULL, "do not check for leaks"},
            SS_OPTION_RANK,
            SS_OPTION_JSON,
            {0},
        },
    .max_operands = SIZE_MAX,
    .run = run,
    .reads_digests = true,
};
