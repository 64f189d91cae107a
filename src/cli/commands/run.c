#include "base/file.h"
#include "base/names.h"
#include "capture/location.h"
#include "capture/max_size.h"
#include "capture/run_file.h"
#include "cli/answer.h"
#include "cli/command.h"
#include "launch/environment.h"
#include "launch/installation.h"
#include "launch/supervise.h"
#include "present/summary/text.h"
#include "present/text.h"
#include "read/capture/standing.h"
#include "read/open.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void print_summary(const char *capture, const char *run)
{
    ss_error err;
    ss_trace *trace;
    ss_status status = ss_trace_open(&capture, 1, &(ss_open_options){.run = run}, &trace, &err);
    if (status == SS_OK)
        status = ss_cli_print_summary(stderr, trace, &err);
    if (status == SS_OK)
        ss_print_flaws(stderr, trace);
    ss_cli_exit_status(status, &err);
    ss_trace_destroy(trace);
}

static void finish(const ss_recording *recording, bool prints)
{
    const char *run = ss_run_name(recording->run_file);
    ss_run_records records = ss_records_of_run(recording->capture, run);
    if (records == SS_RECORDS_CLOSED)
        unlink(recording->run_file);
    if (prints && records == SS_RECORDS_NONE && ss_is_folder(recording->capture))
        ss_print_line(stderr, "stepscope: nothing was recorded: no Python process imported torch, or it was run with "
                              "-S, which shuts out the start-up hook");
    else if (prints)
        print_summary(recording->capture, run);
}

/* In a process of its own, so that whatever happens to it, the job's exit status is what our caller sees. */
static void finish_apart(const ss_recording *recording, bool prints)
{
    pid_t printer = fork();
    if (printer == 0) {
        finish(recording, prints);
        _exit(0);
    }
    signal(SIGINT, SIG_IGN); /* Ctrl-C skips the summary */
    while (printer > 0 && waitpid(printer, NULL, 0) < 0 && errno == EINTR)
        continue;
}

/* A script, or `-m module`, is run by Python. Anything else is a command. */
static char **whole_command(const ss_arguments *arguments, char python[PATH_MAX])
{
    const char *module = ss_argument_text(arguments, "module");
    char **command = calloc(arguments->operand_count + 4, sizeof *command);
    if (!command)
        return NULL;
    char **next = command;
    if (module || ss_ends_with(arguments->operands[0], ".py"))
        *next++ = (char *)ss_find_python(python);
    if (module) {
        *next++ = "-m";
        *next++ = (char *)module;
    }
    memcpy((void *)next, (void *)arguments->operands, arguments->operand_count * sizeof *next);
    return command;
}

static ss_status arrange_kernel_window(const char *steps, ss_error *err)
{
    if (!steps)
        return SS_OK;
    char *rest;
    long first = strtol(steps, &rest, 10);
    long end = *rest == ':' ? strtol(rest + 1, &rest, 10) : SS_MIN(first, INT_MAX) + 1;
    if (*rest || first < 1 || end <= first || end > INT_MAX)
        return ss_fail(err, SS_ERR_USAGE, "--kernels needs a step after 0, or a range such as 20:23, not '%s'", steps);
    char window[48];
    snprintf(window, sizeof window, "%ld:%ld", first, end);
    return setenv("STEPSCOPE_KERNELS", window, 1) == 0 ? SS_OK : ss_fail_nomem(err);
}

static ss_status check_usage(const ss_arguments *arguments, ss_error *err)
{
    const char *max_size = ss_argument_text(arguments, "max-size");
    if (max_size)
        SS_TRY(ss_parse_max_size("--max-size", max_size, &(int64_t){0}, err));
    if (ss_argument_text(arguments, "module"))
        return SS_OK;
    if (!arguments->operand_count)
        return ss_fail(err, SS_ERR_USAGE, "say what to run, as in: stepscope run train.py");
    const char *first = arguments->operands[0];
    if (ss_ends_with(first, ".py") && access(first, R_OK) != 0)
        return ss_fail_errno(err, "cannot open %s", first);
    return SS_OK;
}

static int run(const ss_arguments *arguments)
{
    ss_error err;
    ss_status status = check_usage(arguments, &err);
    if (status == SS_OK)
        status = arrange_kernel_window(ss_argument_text(arguments, "kernels"), &err);
    if (status != SS_OK)
        return ss_cli_exit_status(status, &err);
    const char *level = ss_argument_text(arguments, "level");
    ss_recording where;
    bool recording =
        ss_arrange_recording(ss_argument_text(arguments, "output"), level ? level : "ops", &where, &err) == SS_OK;
    if (!recording) {
        ss_print_line(stderr, "stepscope: the program will run without being recorded: %s", err.message);
        ss_forget_latest_capture();
    }
    const char *max_size = ss_argument_text(arguments, "max-size");
    if (max_size)
        setenv(SS_MAX_SIZE_VARIABLE, max_size, 1);
    if (ss_argument_text(arguments, "pin"))
        setenv("STEPSCOPE_PIN", "1", 1);
    if (ss_argument_text(arguments, "device-time"))
        setenv("STEPSCOPE_DEVICE_TIME", "1", 1);

    char python[PATH_MAX];
    char **command = whole_command(arguments, python);
    ss_ending ending = {0};
    status = command ? ss_supervise(command, &ending, &err) : ss_fail_nomem(&err);
    if (ending.exec_errno)
        ss_print_line(stderr, "stepscope: cannot run %s: %s", command[0], strerror(ending.exec_errno));
    free((void *)command);
    if (recording)
        ss_run_file_end(where.run_file, ending.wait_status ? ending.memory.noticed : 0);
    if (status != SS_OK)
        return ss_cli_exit_status(status, &err);
    if (recording)
        finish_apart(&where, !ending.exec_errno && !ss_argument_text(arguments, "quiet"));
    return ss_end_likewise(ending);
}

static const ss_option options[] = {
    {"output", 'o', "DIR", "where the capture goes; by default a new folder under ./stepscope-captures"},
    {"level", 0, "light|ops|full", "light samples operators; full adds their shapes, dtypes, reads and writes"},
    {"max-size", 0, "SIZE", "the most that a rank and its workers keep on disk, dropping old detail; by default 1G"},
    {"module", 'm', "NAME", "run a module, as python -m does; what follows is its arguments", .ends_options = true},
    {"kernels", 0, "A:B", "trace GPU or NPU kernels in these steps; the job may stay slower afterwards"},
    {"device-time", 0, NULL, "also time steps and phases on the accelerator, with events"},
    {"pin", 0, NULL, "give each local rank its own share of the allowed cores"},
    {"quiet", 'q', NULL, "print no summary"},
    {0},
};

const ss_command ss_command_run = {
    .name = "run",
    .purpose = "record a training script or command, then print the summary",
    .operands = "[--] SCRIPT.py|COMMAND [ARGUMENTS]",
    .example = "stepscope run train.py --epochs 3",
    .options = options,
    .max_operands = SIZE_MAX,
    .wraps_command = true,
    .run = run,
};
