/* Records `python -m stepscope.workloads`, then reports from the capture. The workload checks its own options. */
#include "base/file.h"
#include "base/process_start.h"
#include "capture/location.h"
#include "cli/bench/report.h"
#include "cli/bench/subcommand.h"
#include "read/capture/standing.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define WORKLOADS "tiny, transformer, resnet18, resnet50, mobilenetv2, unet256 or m2det"

extern const ss_command ss_command_run;

/* Those before "profile-dir" are the workload's. */
static const ss_option options[] = {
    {"device", 0, "D", "cpu (default), cuda, npu, or one device such as cuda:1"},
    {"steps", 0, "N", "steps to measure (default: 20; 200 for tiny)"},
    {"epochs", 0, "N", "instead of --steps; the warm-up is part of them"},
    {"warmup", 0, "N", "steps before the measured ones (default: 5)"},
    {"batch-size", 'b', "N", "for each rank"},
    {"size", 0, "N", "image side, sequence length or features"},
    {"width", 0, "X", "scale the model's channels (default: 1)"},
    {"classes", 0, "N", "classes or vocabulary of synthetic data"},
    {"seed", 0, "N", "for weights, order, crops and dropout (default: 0)"},
    {"threads", 0, "N", "PyTorch's threads in each rank"},
    {"world-size", 0, "N", "start this many ranks; not needed under torchrun"},
    {"optimizer", 0, "sgd|adam|rmsprop", "norm layers get no weight decay"},
    {"fused", 0, NULL, "use the optimizer's fused kernel"},
    {"momentum", 0, "X", "of sgd (default: 0.9)"},
    {"weight-decay", 0, "X", "default: the workload's own"},
    {"lr", 0, "X", "learning rate"},
    {"lr-warmup", 0, "LENGTH", "raise it linearly over 500 steps, say, or 5e for epochs"},
    {"lr-steps", 0, "LIST", "lower it at each of these steps, or epochs: 90e,110e"},
    {"lr-gamma", 0, "X", "by this factor (default: 0.1)"},
    {"amp", 0, "O0|O1|O2", "float32 (default), autocast, or a half model with float32 master weights"},
    {"half", 0, "float16|bfloat16", "the half type (default: float16)"},
    {"loss-scale", 0, "X", "a fixed scale, or dynamic (default)"},
    {"data", 0, "PATH", "an image folder; for m2det a VOC folder or a COCO .json (default: synthetic)"},
    {"images", 0, "DIR", "where the images of a COCO file are"},
    {"no-augment", 0, NULL, "no random crop or flip"},
    {"workers", 0, "N", "loader processes for each rank (default: 2 with --data)"},
    {"checkpoint", 0, "FILE", "save here at the end"},
    {"checkpoint-every", 0, "LENGTH", "and every 1000 steps, say, or 1e for each epoch"},
    {"resume", 0, "FILE", "go on from this checkpoint"},
    {"tensorboard", 0, "DIR", "log losses, learning rate and loss scale"},
    {"profile-step", 0, "N", "write this step's operator table and Chrome trace for each rank"},
    {"profile-dir", 0, "DIR", "where to write them (default: here)"},
    {"output", 'o', "DIR", "the capture's folder"},
    {"level", 0, "L", "as for stepscope run"},
    {"pin", 0, NULL, "as for stepscope run"},
    SS_OPTION_JSON,
    {0},
};

/* Under torchrun there is one of us for each rank. The ranks of a machine share a capture. */
static bool is_one_of_several(void)
{
    return getenv("RANK") && getenv("WORLD_SIZE") && getenv("LOCAL_RANK");
}

static ss_status choose_capture(const ss_arguments *arguments, char *path, size_t size, ss_error *err)
{
    const char *output = ss_argument_text(arguments, "output");
    const char *attempt = getenv("TORCHELASTIC_RESTART_COUNT");
    if (output)
        snprintf(path, size, "%s", output);
    else if (is_one_of_several())
        snprintf(path, size, SS_CAPTURES_FOLDER "/bench-%d-%" PRId64 "-%ld", (int)getppid(),
                 ss_process_start(getppid()), attempt ? strtol(attempt, NULL, 10) : 0);
    else
        return ss_new_capture(path, size, err);
    return ss_folder_create(path, 0700, err);
}

static void add_option(ss_words *words, const ss_arguments *arguments, const char *name)
{
    const char *value = ss_argument_text(arguments, name);
    if (value)
        ss_words_add(words, "--%s%s%s", name, *value ? "=" : "", value);
}

static int record(const char *capture, const ss_arguments *arguments)
{
    ss_words words = {0};
    ss_words_add(&words, "--quiet");
    ss_words_add(&words, "--output=%s", capture);
    add_option(&words, arguments, "level");
    add_option(&words, arguments, "pin");
    ss_words_add(&words, "--module=stepscope.workloads");
    ss_words_add(&words, "%s", arguments->operands[0]);
    for (const ss_option *option = options; strcmp(option->name, "profile-dir") != 0; option++)
        add_option(&words, arguments, option->name);
    return ss_run_subcommand(&ss_command_run, &words, NULL);
}

/* Each holds a shared lock on the capture while its rank runs, so an exclusive one waits for them all. */
static int record_beside_others(const char *capture, const ss_arguments *arguments)
{
    ss_error err;
    int folder = open(capture, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return ss_cli_exit_status(ss_fail_errno(&err, "cannot open %s", capture), &err);
    flock(folder, LOCK_SH);
    int status = record(capture, arguments);
    const char *local_rank = getenv("LOCAL_RANK");
    bool reports = status == SS_EXIT_DONE && local_rank && strcmp(local_rank, "0") == 0;
    while (reports && flock(folder, LOCK_EX) != 0 && errno == EINTR)
        continue;
    close(folder);
    return reports ? ss_bench_report(capture, arguments) : status;
}

static ss_status prepare(const ss_arguments *arguments, char *capture, size_t size, ss_error *err)
{
    if (!arguments->operand_count)
        return ss_fail(err, SS_ERR_USAGE, "name a workload: " WORKLOADS);
    const char *profile_folder = ss_argument_text(arguments, "profile-dir");
    if (profile_folder && !ss_argument_text(arguments, "profile-step"))
        return ss_fail(err, SS_ERR_USAGE, "--profile-dir needs --profile-step");
    const char *level = ss_argument_text(arguments, "level");
    if (level && strcmp(level, "light") == 0 && ss_argument_text(arguments, "profile-step"))
        return ss_fail(err, SS_ERR_USAGE, "--profile-step needs the operators of every step: use --level ops or full");
    if (profile_folder)
        SS_TRY(ss_folder_create(profile_folder, 0777, err));
    return choose_capture(arguments, capture, size, err);
}

static int run(const ss_arguments *arguments)
{
    ss_error err;
    char capture[PATH_MAX];
    ss_status prepared = prepare(arguments, capture, sizeof capture, &err);
    if (prepared != SS_OK)
        return ss_cli_exit_status(prepared, &err);
    if (is_one_of_several())
        return record_beside_others(capture, arguments);
    char latest[PATH_MAX], earlier[PATH_MAX];
    bool has_earlier = ss_latest_capture(latest, sizeof latest, NULL) == SS_OK && realpath(latest, earlier);
    int status = record(capture, arguments);
    if (status == SS_EXIT_DONE)
        return ss_bench_report(capture, arguments);
    /* A refused option leaves an empty folder, which should not count as the latest capture. */
    if (!ss_argument_text(arguments, "output") && ss_capture_inspect(capture) == SS_CAPTURE_EMPTY &&
        ss_capture_remove(capture, NULL) == SS_OK && has_earlier)
        ss_set_latest_capture(earlier);
    return status;
}

const ss_command ss_command_bench = {
    .name = "bench",
    .purpose = "train and measure " WORKLOADS,
    .operands = "NAME",
    .example = "stepscope bench resnet50 --device cuda --batch-size 256 --amp O2",
    .options = options,
    .max_operands = 1,
    .run = run,
};
