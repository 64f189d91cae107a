/* Reads msmemscope's dumps: CSV in each dialect, SQLite, and the folder that holds them. */
#include "read/reader.h"

#include "base/file.h"
#include "read/memscope/dump.h"

#include <inttypes.h>

typedef struct dump_file {
    const char *path, *name;
    ss_csv_report report;
} dump_file;

typedef SS_VEC(dump_file) dump_files;

static bool claims_file(const char *head, size_t length)
{
    return ss_database_recognise(head) || ss_csv_recognise(&ss_dump_layout, head, length) ||
           ss_csv_recognise(&ss_early_dump_layout, head, length);
}

static ss_status explain(const char *head, size_t length, ss_error *err)
{
    return ss_csv_check_columns(&ss_dump_layout, head, length, err);
}

static bool is_dump_name(const char *name)
{
    return (ss_starts_with(name, "memscope_dump") || ss_starts_with(name, "leaks_dump")) &&
           !ss_ends_with(name, "-wal") && !ss_ends_with(name, "-shm");
}

/* One process writes a file for each of its devices: device_N/dump/memscope_dump_TIME. */
static ss_status find_files(const char *folder, ss_arena *arena, dump_files *files, ss_error *err)
{
    ss_paths devices = {0};
    ss_paths entries = {0};
    ss_status status = ss_folder_list_prefixed(folder, "device_", arena, &devices, err);
    for (size_t i = 0; status == SS_OK && i < devices.count; i++) {
        const char *dumps = ss_arena_printf(arena, "%s/dump", devices.items[i]);
        if (!dumps)
            status = ss_fail_nomem(err);
        else if (ss_is_folder(dumps))
            status = ss_folder_list(dumps, arena, &entries, err);
    }
    for (size_t i = 0; status == SS_OK && i < entries.count; i++) {
        dump_file file = {entries.items[i], ss_path_base(entries.items[i])};
        if (is_dump_name(file.name) && !ss_vec_push(files, file))
            status = ss_fail_nomem(err);
    }
    ss_vec_release(&devices);
    ss_vec_release(&entries);
    return status;
}

static bool claims_folder(const char *folder)
{
    ss_arena arena = {0};
    dump_files files = {0};
    bool found = find_files(folder, &arena, &files, NULL) == SS_OK && files.count;
    ss_vec_release(&files);
    ss_arena_release(&arena);
    return found;
}

static ss_dump_cells read_cells(ss_dump *dump, const ss_csv *row)
{
    ss_dump_cells cells = {0};
    for (size_t i = 0; i < SS_DUMP_COLUMNS; i++) {
        cells.text[i] = ss_csv_text(row, i);
        cells.numbers[i] = SS_UNKNOWN;
        if (ss_dump_layout.columns[i].flags & SS_COLUMN_NUMBER &&
            ss_csv_number(row, i, 1, &cells.numbers[i]) == SS_NUMBER_ROUNDED)
            dump->rounded_times += i == SS_DUMP_TIME;
    }
    return cells;
}

static ss_status add_cells(ss_dump *dump, ss_csv *row, const ss_dump_cells *cells, ss_error *err)
{
    int bad;
    SS_TRY(ss_dump_add_row(dump, cells, &bad, err));
    if (bad >= 0)
        ss_csv_reject(row, (size_t)bad);
    return SS_OK;
}

static ss_status visit_row(void *dump, ss_csv *row, ss_error *err)
{
    ss_dump_cells cells = read_cells(dump, row);
    return add_cells(dump, row, &cells, err);
}

static ss_status visit_early_row(void *dump, ss_csv *row, ss_error *err)
{
    ss_dump_cells cells = read_cells(dump, row);
    return ss_dump_reword_early_row(dump, row, &cells) ? add_cells(dump, row, &cells, err) : ss_fail_nomem(err);
}

static ss_status read_input(ss_dump *dump, dump_file *file, ss_input *input, ss_error *err)
{
    size_t length;
    const char *head = ss_input_head(input, &length);
    dump->report = &file->report;
    if (ss_database_recognise(head))
        return ss_database_read(file->path, input, ss_dump_read_database, dump, err);
    if (ss_csv_recognise(&ss_early_dump_layout, head, length))
        return ss_csv_read(input, &ss_early_dump_layout, visit_early_row, dump, &file->report, err);
    return ss_csv_read(input, &ss_dump_layout, visit_row, dump, &file->report, err);
}

static ss_status read_files(ss_dump *dump, dump_files *files, ss_error *err)
{
    ss_load *load = dump->load;
    if (load->input)
        return ss_vec_push(files, (dump_file){load->path, "the dump"})
                   ? read_input(dump, files->items, load->input, err)
                   : ss_fail_nomem(err);
    SS_TRY(find_files(load->path, &load->trace->arena, files, err));
    SS_VEC_EACH (dump_file, file, files) {
        ss_input *input;
        ss_status status = ss_input_open(file->path, load->progress, &input, err);
        size_t length = 0;
        if (status == SS_OK)
            ss_input_head(input, &length);
        if (length)
            status = read_input(dump, file, input, err);
        file->report.cut |= !length;
        ss_input_close(input);
        if (status != SS_OK)
            return ss_error_prefix(err, status, "%s: ", file->name);
    }
    return SS_OK;
}

static ss_status finish_process(ss_dump *dump, ss_dump_process *rows, const dump_files *files, ss_error *err)
{
    ss_process *process = rows->process;
    SS_VEC_EACH (const dump_file, file, files)
        ss_csv_add_flaws(&file->report, file->name, process);
    if (dump->rounded_times)
        ss_process_add_flaw(process, "a spreadsheet rounded the timestamps, so sizes are right but times are not; use "
                                     "the file as msmemscope wrote it");
    SS_TRY(ss_dump_replay(rows, err));
    if (rows->overcounts)
        ss_process_add_flaw(process,
                            "the dump lacks some frees, so its totals are right but not every block's lifetime");
    return SS_OK;
}

static int by_pid(const void *a, const void *b)
{
    return SS_COMPARE((*(ss_process *const *)a)->pid, (*(ss_process *const *)b)->pid);
}

/* A dump does not state ranks, but launchers start them in order. */
static ss_status number_ranks(ss_trace *trace, ss_error *err)
{
    if (trace->processes.count == 1)
        return SS_OK;
    ss_vec_sort(&trace->processes, by_pid);
    bool any_works = ss_trace_has(trace);
    int ranks = 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        ss_process *process = trace->processes.items[i];
        process->role = process->has || !any_works ? SS_ROLE_RANK : SS_ROLE_AGENT;
        process->rank = process->role == SS_ROLE_RANK ? ranks++ : 0;
    }
    return ss_trace_add_remark(trace, err, "the dump's processes were numbered as ranks in the order of their ids");
}

static ss_status finish(ss_dump *dump, const dump_files *files, ss_error *err)
{
    ss_trace *trace = dump->load->trace;
    if (!dump->processes.count) {
        const ss_csv_report *report = files->count ? &files->items->report : &(ss_csv_report){0};
        if (report->bad_rows)
            return ss_fail(err, SS_ERR_FORMAT, "no row of the dump can be read, starting at %s", report->first_bad);
        return ss_fail(err, SS_ERR_FORMAT, "the dump %s",
                       report->cut ? "is cut short before its first row" : "has no rows");
    }
    SS_VEC_EACH (ss_dump_process, rows, &dump->processes)
        SS_TRY(finish_process(dump, rows, files, err));
    SS_TRY(number_ranks(trace, err));
    if (dump->early_ranges.count)
        SS_TRY(ss_trace_add_remark(trace, err,
                                   "this msleaks wrote no messages, so each outermost range counts as a step"));
    SS_VEC_EACH (const dump_file, file, files)
        SS_TRY(ss_csv_add_remarks(&file->report, file->name, trace, err));
    return SS_OK;
}

static ss_status read_dump(ss_load *load, ss_error *err)
{
    ss_dump dump = {.load = load};
    dump_files files = {0};
    ss_status status = read_files(&dump, &files, err);
    if (status == SS_OK)
        status = finish(&dump, &files, err);
    SS_VEC_EACH (ss_dump_process, rows, &dump.processes) {
        ss_vec_release(&rows->rows);
        ss_memo_release(&rows->names);
        ss_memo_release(&rows->stacks);
    }
    ss_vec_release(&dump.processes);
    ss_map_release(&dump.early_ranges);
    ss_vec_release(&files);
    return status;
}

const ss_reader ss_memscope_reader = {.format = "msmemscope",
                                      .claims_file = claims_file,
                                      .claims_folder = claims_folder,
                                      .explain = explain,
                                      .read = read_dump};
