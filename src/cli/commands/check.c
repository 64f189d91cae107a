#include "analyze/check.h"

#include "base/units.h"
#include "cli/answer.h"
#include "cli/step_range.h"
#include "present/text.h"
#include "present/timing.h"
#include "read/open.h"

static const double default_tolerance = 0.1;
static const double largest_percentage = 1e4;

static ss_status parse_limits(const ss_arguments *arguments, ss_limits *limits, ss_error *err)
{
    *limits = (ss_limits){.allows_leaks = ss_argument_text(arguments, "allow-leaks") != NULL,
                          .peak_bytes = SS_UNKNOWN,
                          .tolerance = default_tolerance};
    const char *peak = ss_argument_text(arguments, "max-peak");
    const char *baseline = ss_argument_text(arguments, "baseline");
    const char *tolerance = ss_argument_text(arguments, "tolerance");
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
    return baseline ? ss_trace_open(&baseline, 1, NULL, &limits->baseline, err) : SS_OK;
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

static void write_checks(const ss_trace *trace, const ss_checks *checks)
{
    static const char *const outcomes[] = {"passed", "failed", "unknown"};
    ss_json json = ss_begin_json(trace);
    ss_json_bool(&json, "passed", exit_status_of(checks) == SS_EXIT_DONE);
    ss_json_begin_array(&json, "checks");
    SS_VEC_EACH (const ss_check, check, &checks->list) {
        ss_json_begin_object(&json, NULL);
        ss_json_string(&json, "kind", check->kind);
        ss_json_string(&json, "outcome", outcomes[check->outcome]);
        ss_json_string(&json, "message", check->message);
        if (strcmp(check->kind, "step") == 0) {
            ss_write_known_micros(&json, "median_us", check->value);
            ss_write_known_micros(&json, "limit_us", check->limit);
        } else {
            ss_json_count(&json, "bytes", check->value);
            ss_json_count(&json, "limit_bytes", check->limit);
        }
        ss_json_end_object(&json);
    }
    ss_json_end_array(&json);
    ss_end_json(&json);
}

static void print_checks(const ss_trace *trace, const ss_checks *checks)
{
    static const char *const outcomes[] = {"ok", "FAILED", "UNKNOWN"};
    SS_VEC_EACH (const ss_check, check, &checks->list)
        ss_print_line(stdout, "%-8s %-6s %s", outcomes[check->outcome], check->kind, check->message);
    ss_print_flaws(stdout, trace);
}

static int run(const ss_arguments *arguments)
{
    ss_error err;
    ss_limits limits;
    ss_trace *trace = NULL;
    ss_checks checks = {0};
    ss_status status = parse_limits(arguments, &limits, &err);
    if (status == SS_OK)
        status = ss_cli_open(arguments, &trace, &err);
    if (status == SS_OK)
        status = ss_check_limits(trace, &limits, &checks, &err);
    if (status == SS_OK)
        (ss_argument_text(arguments, "json") ? write_checks : print_checks)(trace, &checks);
    int exit_status = status == SS_OK ? exit_status_of(&checks) : ss_cli_exit_status(status, &err);
    ss_checks_release(&checks);
    ss_trace_destroy(trace);
    ss_trace_destroy(limits.baseline);
    return exit_status;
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
