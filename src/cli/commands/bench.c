/* Records `python -m stepscope.workloads`, then reports from the capture. The workload checks its own options. */
#include "present/bench.h"

#include "base/process_start.h"
#include "capture/location.h"
#include "cli/command.h"
#include "cli/output.h"
#include "read/capture/standing.h"
#include "read/open.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define WORKLOADS "tiny, transformer, resnet18, resnet50, mobilenetv2, unet256 or m2det"

extern const ss_command ss_command_export, ss_command_ops;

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

/* torchrun starts this command once for each rank. The ranks of one machine share a capture. */
static bool is_one_of_several(void)
{
    return getenv("RANK") && getenv("WORLD_SIZE") && getenv("LOCAL_RANK");
}

static ss_status choose_capture(const ss_call *call, char *path, size_t size, ss_error *err)
{
    const char *output = ss_option_text(call, "output");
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

static ss_status record(ss_call *call, const char *capture, ss_error *err)
{
    ss_arena arena = {0};
    char *words[SS_COUNT(options)] = {call->operands[0]};
    char **last = words;
    for (const ss_option *option = options; *last && strcmp(option->name, "profile-dir") != 0; option++) {
        const char *value = ss_option_text(call, option->name);
        if (value)
            *++last = ss_arena_printf(&arena, "--%s%s%s", option->name, *value ? "=" : "", value);
    }
    ss_launch_options launch = {words, "stepscope.workloads", capture, ss_option_text(call, "level"),
                                .pin = ss_option_text(call, "pin")};
    ss_status status = *last ? ss_call_record(call, launch, false, err) : ss_fail_nomem(err);
    ss_arena_release(&arena);
    return status;
}

/* Calls `ops` and `export`, so that the files are exactly what a user would get. Returns the exit status. */
static int write_profile(const char *capture, int rank, int64_t step, const char *table, const char *timeline)
{
    ss_error err;
    ss_output *output;
    if (ss_spare_foreign_file(table, &err) != SS_OK || ss_spare_foreign_file(timeline, &err) != SS_OK ||
        ss_open_guarded_output(table, &output, &err) != SS_OK)
        return ss_report_error(SS_ERR_IO, &err);
    char of_rank[32], of_step[32];
    snprintf(of_rank, sizeof of_rank, "--rank=%d", rank);
    snprintf(of_step, sizeof of_step, "--steps=%" PRId64, step);
    char *ops[] = {of_rank, of_step, "--top=0", "--", (char *)capture, NULL};
    FILE *out = fdopen(dup(output->descriptor), "w");
    int status = out ? ss_call_command(&ss_command_ops, ops, out) : SS_EXIT_FAILED;
    if (!out || ferror(out) | fclose(out))
        status = ss_report_error(ss_fail_errno(&err, "cannot write %s", table), &err);
    if (ss_output_close(output, status == SS_EXIT_DONE ? SS_OK : SS_ERR_IO, &err) != SS_OK)
        return status == SS_EXIT_DONE ? ss_report_error(SS_ERR_IO, &err) : status;
    char *export[] = {of_rank, of_step, "--format=chrome", "--output", (char *)timeline, "--", (char *)capture, NULL};
    return ss_call_command(&ss_command_export, export, stdout);
}

static int write_profiles(ss_call *call, ss_bench *bench, int64_t step)
{
    const char *folder = ss_option_text(call, "profile-dir");
    SS_VEC_EACH (const ss_timing, timing, &call->summary.timings) {
        int rank = timing->process->rank;
        const char *names[] = {"txt", "json"};
        for (size_t i = 0; i < SS_COUNT(names); i++) {
            names[i] = ss_arena_printf(&call->trace->arena, "%s/%s-step%" PRId64 "-rank%d.%s", folder ? folder : ".",
                                       bench->workload, step, rank, names[i]);
            if (!names[i] || !ss_vec_push(&bench->profiles, names[i]))
                return ss_report_error(SS_ERR_NOMEM, &(ss_error){"out of memory"});
        }
        int status = write_profile(bench->capture, rank, step - bench->first_step, names[0], names[1]);
        if (status != SS_EXIT_DONE)
            return status;
    }
    return SS_EXIT_DONE;
}

static ss_status report(ss_call *call, const char *capture, ss_error *err)
{
    ss_bench bench = {call->operands[0], capture};
    SS_TRY(ss_trace_open(&capture, 1, NULL, &call->trace, err));
    SS_TRY(ss_bench_measure(call->trace, &call->summary, &bench, err));
    int64_t step = SS_UNKNOWN;
    if (ss_option_number(call, "profile-step", &step, NULL) == SS_OK && step != SS_UNKNOWN)
        call->exit_status = write_profiles(call, &bench, step);
    if (call->exit_status != SS_EXIT_DONE)
        bench.profiles.count = 0; /* the figures are still shown */
    ss_json *json = ss_call_answer(call, call->trace);
    if (json)
        ss_write_bench(json, &bench);
    else
        ss_print_bench(call->out, &bench);
    ss_vec_release(&bench.profiles);
    return SS_OK;
}

/* Each rank holds a shared lock on the capture while it runs. Local rank 0 waits for them all with an exclusive one. */
static ss_status record_beside_others(ss_call *call, const char *capture, ss_error *err)
{
    int folder = open(capture, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return ss_fail_errno(err, "cannot open %s", capture);
    flock(folder, LOCK_SH);
    ss_status status = record(call, capture, err);
    const char *local_rank = getenv("LOCAL_RANK");
    bool reports = status == SS_OK && call->exit_status == SS_EXIT_DONE && local_rank && strcmp(local_rank, "0") == 0;
    while (reports && flock(folder, LOCK_EX) != 0 && errno == EINTR)
        continue;
    close(folder);
    return reports ? report(call, capture, err) : status;
}

static ss_status prepare(const ss_call *call, char *capture, size_t size, ss_error *err)
{
    if (!call->operand_count)
        return ss_fail(err, SS_ERR_USAGE, "name a workload: " WORKLOADS);
    const char *profile_folder = ss_option_text(call, "profile-dir");
    if (profile_folder && !ss_option_text(call, "profile-step"))
        return ss_fail(err, SS_ERR_USAGE, "--profile-dir needs --profile-step");
    SS_TRY(ss_option_one_of(call, "level", "light|ops|full", &(int){0}, err));
    const char *level = ss_option_text(call, "level");
    if (level && strcmp(level, "light") == 0 && ss_option_text(call, "profile-step"))
        return ss_fail(err, SS_ERR_USAGE, "--profile-step needs the operators of every step: use --level ops or full");
    if (profile_folder)
        SS_TRY(ss_folder_create(profile_folder, 0777, err));
    return choose_capture(call, capture, size, err);
}

static ss_status run(ss_call *call, ss_error *err)
{
    char capture[PATH_MAX];
    SS_TRY(prepare(call, capture, sizeof capture, err));
    if (is_one_of_several())
        return record_beside_others(call, capture, err);
    char latest[PATH_MAX], earlier[PATH_MAX];
    bool has_earlier = ss_latest_capture(latest, sizeof latest, NULL) == SS_OK && realpath(latest, earlier);
    ss_status status = record(call, capture, err);
    if (status == SS_OK && call->exit_status == SS_EXIT_DONE)
        return report(call, capture, err);
    /* A refused option leaves an empty folder, which should not count as the latest capture. */
    if (!ss_option_text(call, "output") && ss_capture_inspect(capture) == SS_CAPTURE_EMPTY &&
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
