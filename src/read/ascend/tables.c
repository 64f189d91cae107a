/* The CSV files. Their columns vary with the version and the level, so few are required. */
#include "base/wrapping.h"
#include "read/ascend/profile.h"
#include "read/event_list.h"

#include <strings.h>

enum { MICRO = 1000, KIB = 1 << 10, MIB = 1 << 20, NEEDED_NUMBER = SS_COLUMN_REQUIRED | SS_COLUMN_NUMBER };

enum { KERNEL_NAME, KERNEL_START, KERNEL_DURATION, KERNEL_CORE, KERNEL_STREAM, KERNEL_DEVICE };
enum { RECORD_COMPONENT, RECORD_DEVICE, RECORD_MOMENT };
enum {
    BLOCK_NAME,
    BLOCK_SIZE,
    BLOCK_DEVICE,
    BLOCK_ALLOCATION,
    BLOCK_RELEASE = BLOCK_ALLOCATION + 3,
    BLOCK_ACTIVE_RELEASE = BLOCK_RELEASE + 3
};
enum { MOMENT_TIME, MOMENT_ALLOCATED, MOMENT_RESERVED }; /* three columns in a row */
enum { CALL_NAME, CALL_SELF, CALL_TOTAL, CALL_DEVICE_SELF, CALL_DEVICE_TOTAL };
enum { STEP_COMPUTING, STEP_FREE, STEP_DEVICE };

#define LATEST_TIME (INT64_MAX / 2)

typedef struct table_reader {
    ss_ascend_profile *profile;
    void (*read_row)(struct table_reader *t);
    ss_csv *row;
    int bad_column, rounded_column;
} table_reader;

static void reject(table_reader *t, size_t column)
{
    if (t->bad_column < 0)
        t->bad_column = (int)column;
}

/* SS_UNKNOWN when the cell is empty or bad. A bad cell also rejects the row. */
static int64_t read_number(table_reader *t, size_t column, uint32_t scale, int64_t most)
{
    int64_t value = SS_UNKNOWN;
    if (ss_csv_number(t->row, column, scale, &value) == SS_NUMBER_MISSING || (value >= 0 && value <= most))
        return value;
    reject(t, column);
    return SS_UNKNOWN;
}

static ss_time read_time(table_reader *t, size_t column)
{
    int64_t ignored;
    if (ss_csv_number(t->row, column, MICRO, &ignored) == SS_NUMBER_ROUNDED)
        t->rounded_column = (int)column;
    return read_number(t, column, MICRO, LATEST_TIME);
}

static int64_t required(table_reader *t, size_t column, int64_t value)
{
    if (value < 0)
        reject(t, column);
    return value;
}

/* "NPU:3", or a bare number. */
static ss_device read_device(table_reader *t, size_t column)
{
    const char *text = ss_csv_text(t->row, column);
    if (!strncasecmp(text, "CPU", strlen("CPU")))
        return 0;
    const char *digits = strpbrk(text, "0123456789");
    if (digits)
        t->profile->device = (uint8_t)strtoul(digits, NULL, 10);
    return ss_device_of(SS_DEVICE_NPU, t->profile->device);
}

static ss_name read_name(table_reader *t, size_t column)
{
    return ss_names_intern_string(&t->profile->process->names, ss_csv_text(t->row, column));
}

static void read_kernel(table_reader *t)
{
    const char *core = ss_csv_text(t->row, KERNEL_CORE);
    bool is_collective = !strcasecmp(core, "HCCL") || !strcasecmp(core, "COMMUNICATION") ||
                         !strncasecmp(ss_csv_text(t->row, KERNEL_NAME), "hcom_", strlen("hcom_"));
    int64_t stream = read_number(t, KERNEL_STREAM, 1, INT64_MAX);
    ss_ascend_span span = {.begin = required(t, KERNEL_START, read_time(t, KERNEL_START)),
                           .tid = SS_MAX(stream, 0),
                           .sequence = SS_UNKNOWN,
                           .name = read_name(t, KERNEL_NAME),
                           .task_type = ss_names_intern_string(&t->profile->process->names, "AI_CORE"),
                           .track = is_collective ? SS_TRACK_COLLECTIVE : SS_TRACK_DEVICE};
    span.end = span.begin + required(t, KERNEL_DURATION, read_number(t, KERNEL_DURATION, MICRO, LATEST_TIME));
    read_device(t, KERNEL_DEVICE);
    if (t->bad_column < 0)
        ss_ascend_add_span(t->profile, &span);
}

static ss_ascend_change read_moment(table_reader *t, size_t first, ss_device device)
{
    return (ss_ascend_change){.time = read_time(t, first + MOMENT_TIME),
                              .allocated = read_number(t, first + MOMENT_ALLOCATED, MIB, SS_MAX_BLOCK_BYTES),
                              .reserved = read_number(t, first + MOMENT_RESERVED, MIB, SS_MAX_BLOCK_BYTES),
                              .device = device};
}

static void read_record(table_reader *t)
{
    const char *component = ss_csv_text(t->row, RECORD_COMPONENT);
    ss_ascend_change change = read_moment(t, RECORD_MOMENT, read_device(t, RECORD_DEVICE));
    required(t, RECORD_MOMENT + MOMENT_TIME, change.time);
    if (t->bad_column < 0)
        ss_ascend_add_total(t->profile, component, change);
}

static void read_block(table_reader *t)
{
    ss_device device = read_device(t, BLOCK_DEVICE);
    int64_t bytes = SS_UNKNOWN;
    ss_csv_number(t->row, BLOCK_SIZE, KIB, &bytes);
    /* A block from before the recording has only a release, and some versions make its size negative. */
    ss_ascend_change ends[] = {read_moment(t, BLOCK_ALLOCATION, device), read_moment(t, BLOCK_RELEASE, device)};
    /* A release is reported twice, and the allocator's total has already fallen at the first report. */
    ss_time inactive = read_time(t, BLOCK_ACTIVE_RELEASE);
    if (inactive >= 0)
        ends[1].time = SS_MIN(ends[1].time, inactive);
    if (bytes == SS_UNKNOWN || bytes > SS_MAX_BLOCK_BYTES || bytes < -SS_MAX_BLOCK_BYTES)
        reject(t, BLOCK_SIZE);
    if (ends[1].time >= 0 && ends[1].time < ends[0].time)
        reject(t, BLOCK_RELEASE);
    required(t, BLOCK_ALLOCATION, SS_MAX(ends[0].time, ends[1].time));
    if (t->bad_column < 0)
        ss_ascend_add_block(t->profile, ss_csv_text(t->row, BLOCK_NAME), llabs(bytes), ends);
}

/* Children that overlap can make a self time negative. */
static ss_time read_duration(table_reader *t, size_t column)
{
    ss_time duration = 0;
    ss_number_kind kind = ss_csv_number(t->row, column, MICRO, &duration);
    if (kind == SS_NUMBER_BAD || (kind == SS_NUMBER_MISSING && column < CALL_DEVICE_SELF))
        reject(t, column);
    return duration;
}

static void read_call(table_reader *t)
{
    ss_process *process = t->profile->process;
    ss_name name = read_name(t, CALL_NAME);
    ss_operator_total call = {1, read_duration(t, CALL_TOTAL), read_duration(t, CALL_SELF),
                              read_duration(t, CALL_DEVICE_TOTAL), read_duration(t, CALL_DEVICE_SELF)};
    if (!strcasecmp(ss_csv_text(t->row, CALL_NAME), "total")) /* added in a spreadsheet */
        reject(t, CALL_NAME);
    if (t->bad_column >= 0 || !ss_allocated(process, ss_vec_extend(&process->operator_totals, (size_t)name + 1)))
        return;
    ss_operator_total *sum = &process->operator_totals.items[name];
    *sum = (ss_operator_total){
        sum->count + 1, ss_wrapping_add(sum->total, call.total), ss_wrapping_add(sum->self, call.self),
        ss_wrapping_add(sum->device_total, call.device_total), ss_wrapping_add(sum->device_self, call.device_self)};
}

static void read_step(table_reader *t)
{
    ss_time computing = read_number(t, STEP_COMPUTING, MICRO, LATEST_TIME);
    read_device(t, STEP_DEVICE);
    t->profile->stated_computing = SS_MIN(t->profile->stated_computing + SS_MAX(computing, 0), LATEST_TIME);
}

static const struct {
    void (*read_row)(table_reader *t);
    ss_csv_layout layout;
} tables[SS_TABLE_COUNT] = {
    [SS_TABLE_KERNELS] = {read_kernel,
                          {{{"Name", SS_COLUMN_REQUIRED},
                            {"Start Time(us)", NEEDED_NUMBER},
                            {"Duration(us)", NEEDED_NUMBER},
                            {"Accelerator Core"},
                            {"Stream ID", SS_COLUMN_NUMBER},
                            {"Device_id"}}}},
    [SS_TABLE_MEMORY_RECORD] = {read_record,
                                {{{"Component", SS_COLUMN_REQUIRED},
                                  {"Device Type"},
                                  {"Timestamp(us)", NEEDED_NUMBER},
                                  {"Total Allocated(MB)", NEEDED_NUMBER},
                                  {"Total Reserved(MB)", SS_COLUMN_NUMBER}}}},
    [SS_TABLE_OPERATOR_MEMORY] = {read_block,
                                  {{{"Name", SS_COLUMN_REQUIRED},
                                    {"Size(KB)", NEEDED_NUMBER},
                                    {"Device Type"},
                                    {"Allocation Time(us)", NEEDED_NUMBER},
                                    {"Allocation Total Allocated(MB)", SS_COLUMN_NUMBER},
                                    {"Allocation Total Reserved(MB)", SS_COLUMN_NUMBER},
                                    {"Release Time(us)", NEEDED_NUMBER},
                                    {"Release Total Allocated(MB)", SS_COLUMN_NUMBER},
                                    {"Release Total Reserved(MB)", SS_COLUMN_NUMBER},
                                    {"Active Release Time(us)", SS_COLUMN_NUMBER}}}},
    [SS_TABLE_OPERATORS] = {read_call,
                            {{{"Name", SS_COLUMN_REQUIRED},
                              {"Host Self Duration(us)", NEEDED_NUMBER},
                              {"Host Total Duration(us)", NEEDED_NUMBER},
                              {"Device Self Duration(us)", SS_COLUMN_NUMBER},
                              {"Device Total Duration(us)", SS_COLUMN_NUMBER}}}},
    [SS_TABLE_STEP_TIMES] = {read_step, {{{"Computing", NEEDED_NUMBER}, {"Free", NEEDED_NUMBER}, {"Device_id"}}}},
};

ss_ascend_table ss_ascend_find_table(const char *head, size_t length)
{
    int table = 0;
    while (table < SS_TABLE_COUNT && !ss_csv_recognise(&tables[table].layout, head, length))
        table++;
    return (ss_ascend_table)table;
}

ss_status ss_ascend_explain_table(const char *head, size_t length, ss_error *err)
{
    if (ss_ascend_find_table(head, length) == SS_TABLE_STEP_TIMES)
        return ss_fail(err, SS_ERR_FORMAT, "it only sums up an Ascend profile; name the folder that holds it");
    for (int table = 0; table < SS_TABLE_STEP_TIMES; table++)
        SS_TRY(ss_csv_check_columns(&tables[table].layout, head, length, err));
    return SS_OK;
}

static ss_status visit_row(void *context, ss_csv *row, ss_error *err)
{
    table_reader *t = context;
    t->row = row;
    t->bad_column = t->rounded_column = SS_UNKNOWN;
    t->read_row(t);
    if (t->rounded_column >= 0)
        return ss_fail(err, SS_ERR_FORMAT,
                       "a spreadsheet has rounded the times to the likes of %s, which loses the order of events; use "
                       "the file as the profiler wrote it",
                       ss_csv_text(row, (size_t)t->rounded_column));
    if (t->bad_column >= 0)
        ss_csv_reject(row, (size_t)t->bad_column);
    return SS_OK;
}

ss_status ss_ascend_read_table(ss_ascend_profile *profile, ss_ascend_table table, const char *name, ss_input *input,
                               ss_error *err)
{
    table_reader t = {.profile = profile, .read_row = tables[table].read_row};
    ss_csv_report report = {0};
    SS_TRY(ss_csv_read(input, &tables[table].layout, visit_row, &t, &report, err));
    ss_csv_add_flaws(&report, name, profile->process);
    return ss_csv_add_remarks(&report, name, profile->load->trace, err);
}
