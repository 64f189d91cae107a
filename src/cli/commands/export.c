#include "export/export.h"
#include "analyze/redact/redact.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/output.h"

#include <unistd.h>

#define RANK_FIELD "{rank}"
#define FORMAT_OPTIONS "device,events,python-depth,c-depth,table,weight,npu-actions"

static bool implies(const char *output, const ss_export_format *format)
{
    size_t length = strlen(output) - (ss_ends_with(output, ".gz") ? strlen(".gz") : 0);
    for (size_t at = 0; at < length; at++)
        if (output[at] == '.' && ss_find_word(format->suffixes, output + at, length - at) >= 0)
            return true;
    return false;
}

static ss_status choose_format(const char *name, const char *output, const ss_export_format **out, ss_error *err)
{
    for (*out = ss_export_formats; (*out)->name; ++*out)
        if (name ? strcmp(name, (*out)->name) == 0 : implies(output, *out))
            return SS_OK;
    ss_buffer names = {0};
    for (const ss_export_format *format = ss_export_formats; format->name; format++)
        ss_buffer_printf(&names, "%s%s", names.length ? ", " : "", format->name);
    if (name)
        ss_error_set(err, "unknown format '%s'; the formats are %s", name, ss_buffer_text(&names));
    else
        ss_error_set(err, "export needs --format, one of %s", ss_buffer_text(&names));
    ss_buffer_release(&names);
    return SS_ERR_USAGE;
}

static ss_status read_options(const ss_call *call, const ss_export_format *format, ss_export_options *out,
                              ss_error *err)
{
    for (const ss_option *option = call->command->options; option->name; option++) {
        size_t length = strlen(option->name);
        if (ss_option_text(call, option->name) && ss_find_word(FORMAT_OPTIONS, option->name, length) >= 0 &&
            ss_find_word(format->options, option->name, length) < 0)
            return ss_fail(err, SS_ERR_USAGE, "--%s does not apply to the format %s", option->name, format->name);
    }
    const char *device = ss_option_text(call, "device");
    *out = (ss_export_options){.has_device = device,
                               .table = ss_option_text(call, "table"),
                               .python_depth = INT64_MAX,
                               .native_depth = INT64_MAX,
                               .npu_actions = ss_option_text(call, "npu-actions")};
    if (device && !ss_device_parse(device, &out->device))
        return ss_fail(err, SS_ERR_USAGE, "--device needs a name such as cpu, cuda:0 or npu:1, not '%s'", device);
    int place;
    SS_TRY(ss_option_one_of(call, "table", "ranges,blocks,steps,frames,processes", &place, err));
    SS_TRY(ss_option_one_of(call, "weight", "time,device-time,memory,allocated,alive", &place, err));
    out->weight = (ss_weight)SS_MAX(place, 0);
    if (device && format->write == ss_export_folded && out->weight <= SS_WEIGHT_DEVICE_TIME)
        return ss_fail(err, SS_ERR_USAGE, "--device applies only to --weight memory, allocated and alive");
    SS_TRY(ss_option_number(call, "python-depth", &out->python_depth, err));
    SS_TRY(ss_option_number(call, "c-depth", &out->native_depth, err));
    static const char kinds[] = "alloc,free,launch,access,none"; /* in the order of the SS_DUMP_ bits */
    const char *events = ss_option_text(call, "events");
    if (events && !ss_find_words(kinds, events, &out->events))
        return ss_fail(err, SS_ERR_USAGE, "--events takes some of %s, not '%s'", kinds, events);
    out->events = events ? out->events & SS_DUMP_ALL : SS_DUMP_ALL;
    return SS_OK;
}

typedef struct output_files {
    ss_paths names;
    SS_VEC(int) ranks; /* that each holds */
} output_files;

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

static ss_status write_files(ss_call *call, ss_export *job, output_files *files, ss_error *err)
{
    const char *output = ss_option_text(call, "output");
    if (!output || !*output)
        return ss_fail(err, SS_ERR_USAGE, "export needs -o FILE, or -o - for stdout");
    const ss_export_format *format;
    SS_TRY(choose_format(ss_option_text(call, "format"), output, &format, err));
    if (format->is_binary && strcmp(output, "-") == 0 && isatty(STDOUT_FILENO))
        return ss_fail(err, SS_ERR_USAGE, "the format %s is not text; give -o a file", format->name);
    SS_TRY(read_options(call, format, &job->options, err));
    ss_step_range steps;
    SS_TRY(ss_option_steps(call, &steps, err));

    SS_TRY(ss_call_open(call, err));
    ss_trace *trace = job->trace = call->trace;
    SS_TRY(name_files(output, trace, files, err));
    SS_TRY(ss_spare_inputs(files->names.items, files->names.count, call->operands, trace, err));
    if (format->shows_owners) /* they are inferred from file paths, which redaction hides */
        SS_TRY(ss_results_compute(trace, &(ss_results_options){.owners_of_workers = true}, SS_FACT_OWNERS,
                                  &call->results, err));
    job->owners = ss_results_owners(&call->results);
    if (ss_option_text(call, "redact"))
        SS_TRY(ss_trace_redact(trace, NULL, err));
    SS_TRY(ss_step_range_check(trace, steps, err));
    for (size_t i = 0; i < files->ranks.count; i++) {
        SS_TRY(ss_export_choose_parts(job, steps, files->ranks.items[i], err));
        SS_TRY(ss_open_guarded_output(files->names.items[i], &job->output, err));
        SS_TRY(ss_output_close(job->output, format->write(job, err), err));
    }
    ss_print_flaws(stderr, trace);
    return SS_OK;
}

static ss_status run(ss_call *call, ss_error *err)
{
    ss_export job = {0};
    output_files files = {0};
    ss_status status = write_files(call, &job, &files, err);
    ss_vec_release(&job.parts);
    ss_vec_release(&files.names);
    ss_vec_release(&files.ranks);
    return status;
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
