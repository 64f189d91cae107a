#include "analyze/memory/owners.h"
#include "analyze/redact/redact.h"
#include "base/file.h"
#include "cli/answer.h"
#include "cli/export_request.h"
#include "cli/output_file.h"
#include "cli/overwrite.h"
#include "cli/step_range.h"

#define RANK_FIELD "{rank}"

typedef struct output_files {
    ss_paths names;
    SS_VEC(int) ranks; /* that each holds */
} output_files;

static ss_status choose_parts(ss_export *job, ss_step_range steps, int rank, ss_error *err)
{
    for (size_t i = 0; i < job->trace->processes.count; i++) {
        ss_process *process = job->trace->processes.items[i];
        if (rank != SS_ALL_RANKS && (process->rank != rank || process->role == SS_ROLE_AGENT))
            continue;
        ss_window window = ss_step_range_window(job->trace, process, steps);
        if (window.begin < window.end && !ss_vec_push(&job->parts, (ss_export_part){process, window}))
            return ss_fail_nomem(err);
    }
    return job->parts.count ? SS_OK : ss_fail(err, SS_ERR_NO_DATA, "%s holds nothing to export", job->trace->path);
}

static ss_status write_job(const ss_export_request *wanted, ss_export *job, const char *name, ss_error *err)
{
    SS_TRY(ss_cli_open_output(name, &job->output, err));
    ss_status status = wanted->write(job, err);
    if (status == SS_OK)
        return ss_output_commit(job->output, err);
    ss_output_discard(job->output);
    return status;
}

static ss_status write_file(const ss_export_request *wanted, ss_trace *trace, int rank, const char *name, ss_error *err)
{
    ss_export job = {.trace = trace, .options = wanted->options};
    ss_status status = choose_parts(&job, wanted->steps, rank, err);
    if (status == SS_OK)
        status = write_job(wanted, &job, name, err);
    ss_vec_release(&job.parts);
    return status;
}

static ss_status write_files(const ss_export_request *wanted, ss_trace *trace, const output_files *files, ss_error *err)
{
    SS_TRY(ss_step_range_check(trace, wanted->steps, err));
    for (size_t i = 0; i < files->ranks.count; i++)
        SS_TRY(write_file(wanted, trace, files->ranks.items[i], files->names.items[i], err));
    return SS_OK;
}

static ss_status add_file(output_files *files, const char *name, int rank, ss_error *err)
{
    return name && ss_vec_push(&files->names, name) && ss_vec_push(&files->ranks, rank) ? SS_OK : ss_fail_nomem(err);
}

static ss_status name_files(const char *output, ss_trace *trace, output_files *out, ss_error *err)
{
    const char *field = strstr(output, RANK_FIELD);
    if (!field)
        return add_file(out, output, SS_ALL_RANKS, err);
    for (size_t i = 0; i < trace->processes.count; i++) {
        const ss_process *process = trace->processes.items[i];
        if (process->role == SS_ROLE_AGENT || (out->ranks.count && process->rank == *ss_vec_last(&out->ranks)))
            continue;
        const char *name = ss_arena_printf(&trace->arena, "%.*s%d%s", (int)(field - output), output, process->rank,
                                           field + strlen(RANK_FIELD));
        SS_TRY(add_file(out, name, process->rank, err));
        SS_TRY(ss_spare_foreign_file(name, err));
    }
    return out->ranks.count ? SS_OK : ss_fail(err, SS_ERR_NO_DATA, "%s holds no rank", trace->path);
}

static bool shows_owners(const ss_export_request *wanted)
{
    return wanted->write != ss_export_chrome && wanted->write != ss_export_perfetto &&
           wanted->write != ss_export_folded;
}

static int run(const ss_arguments *arguments)
{
    ss_error err;
    ss_export_request wanted;
    ss_trace *trace = NULL;
    output_files files = {0};
    ss_status status = ss_export_request_read(arguments, &wanted, &err);
    if (status == SS_OK)
        status = ss_cli_open(arguments, &trace, &err);
    if (status == SS_OK)
        status = name_files(wanted.output, trace, &files, &err);
    if (status == SS_OK)
        status = ss_spare_inputs(files.names.items, files.names.count, arguments, trace, &err);
    if (status == SS_OK && shows_owners(&wanted)) /* before redaction, since paths say what PyTorch was doing */
        status = ss_owners_infer(trace, true, &err);
    if (status == SS_OK && ss_argument_text(arguments, "redact"))
        status = ss_trace_redact(trace, NULL, &err);
    if (status == SS_OK)
        status = write_files(&wanted, trace, &files, &err);
    if (status == SS_OK)
        ss_print_flaws(stderr, trace);
    ss_vec_release(&files.names);
    ss_vec_release(&files.ranks);
    ss_trace_destroy(trace);
    return ss_cli_exit_status(status, &err);
}

const ss_command ss_command_export = {
    .name = "export",
    .purpose = "write a recording in the format of another tool",
    .operands = "[PATH ...]",
    .example = "stepscope export --format chrome -o trace.json.gz",
    .options =
        (const ss_option[]){
            {"format", 'f', "F",
             "chrome, perfetto, csv, sqlite, memscope-csv, memscope-db, memory-timeline, snapshot or folded"},
            {"output", 'o', "FILE", "- for stdout; .gz compresses; " RANK_FIELD " in the name makes a file per rank"},
            SS_OPTION_RANK,
            SS_OPTION_STEPS,
            SS_OPTION_WINDOW,
            {"redact", 0, NULL, "keep only figures and names from code, for sharing"},
            {"device", 0, "D", "formats of memory: only this device, such as cpu or cuda:0"},
            {"table", 0, "T", "csv: ranges, blocks, steps, frames or processes"},
            {"weight", 0, "W", "folded: time, device-time, memory (at the peak), allocated or alive"},
            {"events", 0, "LIST", "memscope: some of alloc,free,launch,access, or none"},
            {"python-depth", 0, "N", "memscope: at most this many Python frames a row"},
            {"c-depth", 0, "N", "memscope: at most this many C frames a row"},
            {"npu-actions", 0, NULL, "memory-timeline: number raw actions from 0, as torch_npu does"},
            {0},
        },
    .max_operands = SIZE_MAX,
    .run = run,
};
