/* Reads torch_npu.profiler's output: a *_ascend_pt folder, or one of the files in it. */
#include "read/reader.h"

#include "base/file.h"
#include "read/ascend/profile.h"

#include <sys/stat.h>

#define OUTPUT_FOLDER "ASCEND_PROFILER_OUTPUT"

enum { TRACE_VIEW = SS_TABLE_COUNT, DATABASE, KIND_COUNT, OTHER_FILE = KIND_COUNT };

static const char *const usual_names[KIND_COUNT] = {[SS_TABLE_KERNELS] = "kernel_details.csv",
                                                    [SS_TABLE_MEMORY_RECORD] = "memory_record.csv",
                                                    [SS_TABLE_OPERATOR_MEMORY] = "operator_memory.csv",
                                                    [SS_TABLE_OPERATORS] = "operator_details.csv",
                                                    [SS_TABLE_STEP_TIMES] = "step_trace_time.csv",
                                                    [TRACE_VIEW] = "trace_view.json",
                                                    [DATABASE] = "ascend_pytorch_profiler"};

static int kind_of(const char *head, size_t length)
{
    if (ss_ascend_is_trace_view(head))
        return TRACE_VIEW;
    if (ss_ascend_is_database(head, length))
        return DATABASE;
    ss_ascend_table table = ss_ascend_find_table(head, length);
    return table < SS_TABLE_COUNT ? (int)table : OTHER_FILE;
}

static int kind_by_name(const char *path)
{
    int kind = 0;
    while (kind < KIND_COUNT && !ss_starts_with(ss_path_base(path), usual_names[kind]))
        kind++;
    return kind;
}

static bool claims_file(const char *head, size_t length)
{
    int kind = kind_of(head, length);
    return kind != OTHER_FILE && kind != SS_TABLE_STEP_TIMES;
}

/* The profiler's folder, converted or not, or any folder with several of its files. */
static bool claims_folder(const char *folder)
{
    ss_arena arena = {0};
    ss_paths entries = {0};
    unsigned kinds = 0;
    bool is_profile = false;
    if (ss_folder_list(folder, &arena, &entries, NULL) == SS_OK) {
        for (size_t i = 0; i < entries.count; i++) {
            const char *name = ss_path_base(entries.items[i]);
            is_profile |=
                kind_by_name(name) == DATABASE || strcmp(name, OUTPUT_FOLDER) == 0 || strcmp(name, "FRAMEWORK") == 0;
            kinds |= 1U << kind_by_name(name);
        }
    }
    ss_vec_release(&entries);
    ss_arena_release(&arena);
    return is_profile || __builtin_popcount(kinds & ~(1U << OTHER_FILE)) > 1;
}

static ss_status read_input(ss_ascend_profile *profile, int kind, const char *path, ss_input *input, ss_error *err)
{
    const char *name = profile->load->input ? "the table" : ss_path_base(path);
    if (kind == DATABASE)
        return ss_database_read(path, input, ss_ascend_read_database, profile, err);
    return kind == TRACE_VIEW ? ss_ascend_read_trace_view(profile, input, err)
                              : ss_ascend_read_table(profile, (ss_ascend_table)kind, name, input, err);
}

/* Notes the first file of each kind. A file that has a usual name but other content is reported as damaged. */
static void sort_file(ss_ascend_profile *profile, const char *path, const char **found)
{
    struct stat facts;
    ss_input *input = NULL;
    ss_error why = {"it is empty, or its start is damaged"};
    int kind = OTHER_FILE;
    if (stat(path, &facts) == 0 && S_ISREG(facts.st_mode) && ss_input_open(path, NULL, &input, &why) == SS_OK) {
        size_t length;
        const char *head = ss_input_head(input, &length);
        kind = ss_database_recognise(head) && kind_by_name(path) == DATABASE ? DATABASE : kind_of(head, length);
    }
    ss_input_close(input);
    if (kind != OTHER_FILE && (!found[kind] || (kind_by_name(path) == kind && kind_by_name(found[kind]) != kind)))
        found[kind] = path;
    else if (kind == OTHER_FILE && kind_by_name(path) != OTHER_FILE && kind_by_name(path) != DATABASE)
        ss_process_add_flaw(profile->process, "%s was left out: %s", ss_path_base(path), why.message);
}

/* A file that cannot be read becomes a flaw, and the other files are still used. */
static ss_status read_file(ss_ascend_profile *profile, int kind, const char *path, ss_error *err)
{
    profile->file = (uint8_t)kind;
    size_t spans = profile->span_count;
    size_t changes = profile->changes.count;
    ss_input *input = NULL;
    ss_error why;
    ss_status status = ss_input_open(path, profile->load->progress, &input, &why);
    if (status == SS_OK)
        status = read_input(profile, kind, path, input, &why);
    ss_input_close(input);
    if (status == SS_ERR_NOMEM || status == SS_ERR_LIMIT)
        return ss_fail(err, status, "%s: %s", ss_path_base(path), why.message);
    if (status != SS_OK) {
        ss_process_add_flaw(profile->process, "%s was left out: %s", ss_path_base(path), why.message);
        profile->void_files |= 1U << kind;
        profile->span_count = spans;
        profile->changes.count = changes;
        if (kind == SS_TABLE_OPERATORS)
            profile->process->operator_totals.count = 0;
    }
    return SS_OK;
}

static ss_status read_files(ss_ascend_profile *profile, const ss_paths *files, ss_error *err)
{
    const char *found[KIND_COUNT] = {0};
    for (size_t i = 0; i < files->count; i++)
        sort_file(profile, files->items[i], found);
    if (found[DATABASE] && !found[TRACE_VIEW])
        return read_file(profile, DATABASE, found[DATABASE], err);
    size_t flaws = profile->process->flaws.count;
    if (found[TRACE_VIEW])
        SS_TRY(read_file(profile, TRACE_VIEW, found[TRACE_VIEW], err));
    else
        SS_TRY(
            ss_trace_add_remark(profile->load->trace, err,
                                "steps and the times of operators need trace_view.json, which is not in the folder"));
    if (profile->span_count)
        found[SS_TABLE_OPERATORS] = NULL;
    /* kernel_details.csv has the same kernels as trace_view.json, without their launches. Use it only if those are
     * missing. */
    if (profile->device_span_count && profile->process->flaws.count == flaws)
        found[SS_TABLE_KERNELS] = NULL;
    if (found[SS_TABLE_KERNELS])
        profile->void_on_device = 1U << TRACE_VIEW;
    for (int table = 0; table < SS_TABLE_COUNT; table++)
        if (found[table])
            SS_TRY(read_file(profile, table, found[table], err));
    return SS_OK;
}

/* The rank is in the name of profiler_info_<rank>.json, which lies beside the output folder. */
static void find_rank(ss_process *process, const char *folder, ss_arena *arena)
{
    ss_paths entries = {0};
    ss_folder_list_prefixed(folder, "profiler_info_", arena, &entries, NULL);
    for (size_t i = 0; i < entries.count; i++) {
        const char *digits = ss_path_base(entries.items[i]) + strlen("profiler_info_");
        if (ss_is_digit(*digits) && strspn(digits, "0123456789") < 8)
            process->rank = (int)strtol(digits, NULL, 10);
    }
    ss_vec_release(&entries);
}

static ss_status read_folder(ss_ascend_profile *profile, ss_error *err)
{
    const char *folder = profile->load->path;
    ss_arena *arena = &profile->load->trace->arena;
    const char *output = ss_arena_printf(arena, "%s/" OUTPUT_FOLDER, folder);
    const char *parent = ss_arena_printf(arena, "%s/..", folder);
    if (!output || !parent)
        return ss_fail_nomem(err);
    find_rank(profile->process, strstr(folder, OUTPUT_FOLDER) ? parent : folder, arena);
    ss_paths files = {0};
    ss_status status = ss_folder_list(ss_is_folder(output) ? output : folder, arena, &files, err);
    if (status == SS_OK)
        status = read_files(profile, &files, err);
    ss_vec_release(&files);
    return status;
}

static ss_status explain_emptiness(const ss_ascend_profile *profile, ss_error *err)
{
    if (profile->process->flaws.count)
        return ss_fail(err, SS_ERR_FORMAT, "nothing can be read: %s", profile->process->flaws.items[0]);
    if (profile->load->input)
        return ss_fail(err, SS_ERR_FORMAT, "it has no operators, no kernels and no allocations by PyTorch");
    return ss_fail(err, SS_ERR_FORMAT,
                   "the profile has not been converted, or has no events; convert it with "
                   "torch_npu.profiler.profiler.analyse(FOLDER)");
}

static ss_status gather(ss_ascend_profile *profile, ss_error *err)
{
    ss_input *input = profile->load->input;
    if (input) {
        size_t length;
        const char *head = ss_input_head(input, &length);
        SS_TRY(read_input(profile, kind_of(head, length), profile->load->path, input, err));
    } else {
        SS_TRY(read_folder(profile, err));
    }
    SS_TRY(ss_process_check(profile->process, err));
    if (!profile->span_count && !profile->changes.count && !profile->process->operator_totals.count)
        return explain_emptiness(profile, err);
    ss_ascend_sort_changes(profile);
    SS_TRY(ss_ascend_store_spans(profile, err));
    SS_TRY(ss_ascend_store_memory(profile, err));
    SS_TRY(ss_store_finish(profile->store, err));
    return ss_process_check(profile->process, err);
}

static void release_flows(ss_ascend_flows *flows)
{
    ss_vec_release(&flows->starts);
    ss_map_release(&flows->start_of);
    ss_map_release(&flows->id_at);
}

static void release(ss_ascend_profile *profile)
{
    ss_store_destroy(profile->spans);
    SS_VEC_EACH (ss_ascend_lane, lane, &profile->lanes)
        ss_vec_release(&lane->modules);
    ss_vec_release(&profile->lanes);
    ss_map_release(&profile->lane_numbers);
    ss_map_release(&profile->tracks);
    ss_map_release(&profile->devices);
    ss_map_release(&profile->threads);
    ss_memo_release(&profile->stacks);
    ss_memo_release(&profile->inputs);
    ss_buffer_release(&profile->inputs_text);
    ss_vec_release(&profile->dequeues);
    release_flows(&profile->launches);
    release_flows(&profile->operators);
    ss_map_release(&profile->grafted);
    ss_vec_release(&profile->graft_frames);
    ss_vec_release(&profile->changes);
    ss_vec_release(&profile->running);
}

static ss_status read_profile(ss_load *load, ss_error *err)
{
    ss_ascend_profile profile = {.load = load,
                                 .process = ss_load_add_process(load),
                                 .spans = ss_store_create_sorter(load->budget / 2),
                                 .begin = INT64_MAX};
    profile.store = profile.process ? ss_store_create(profile.process, load->budget / 2) : NULL;
    ss_status status = profile.store && profile.spans ? gather(&profile, err) : ss_fail_nomem(err);
    release(&profile);
    return status;
}

const ss_reader ss_ascend_reader = {.format = "ascend",
                                    .claims_file = claims_file,
                                    .claims_folder = claims_folder,
                                    .explain = ss_ascend_explain_table,
                                    .read = read_profile};
