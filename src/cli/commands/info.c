#include "base/units.h"
#include "cli/answer.h"
#include "present/table.h"
#include "present/text.h"

static const struct {
    unsigned bit;
    const char *name;
} contents[] = {
    {SS_HAS_OPERATORS, "operators"}, {SS_HAS_SAMPLED_OPERATORS, "sampled operators"},
    {SS_HAS_KERNELS, "kernels"},     {SS_HAS_MEMORY, "memory"},
    {SS_HAS_STACKS, "stacks"},       {SS_HAS_SHAPES, "shapes"},
    {SS_HAS_PHASES, "phases"},       {SS_HAS_ACCESSES, "accesses"},
    {SS_HAS_COUNTERS, "counters"},
};

static const char *const role_names[] = {
    [SS_ROLE_RANK] = "rank", [SS_ROLE_WORKER] = "worker", [SS_ROLE_AGENT] = "agent"};

static ss_time span_of(const ss_process *process)
{
    return (ss_time)((uint64_t)process->end - (uint64_t)process->begin);
}

static void write_process(ss_json *json, const ss_process *process)
{
    ss_json_begin_object(json, NULL);
    ss_json_int(json, "rank", process->rank);
    ss_json_count(json, "world_size", process->world_size ? process->world_size : SS_UNKNOWN);
    ss_json_string(json, "role", role_names[process->role]);
    ss_json_count(json, "pid", process->pid ? process->pid : SS_UNKNOWN);
    ss_json_string(json, "host", *process->host ? process->host : NULL);
    ss_json_micros(json, "begin_us", process->begin);
    ss_json_micros(json, "span_us", span_of(process));
    ss_json_int(json, "steps", (int64_t)ss_process_main_steps(process)->count);
    ss_json_begin_array(json, "holds");
    for (size_t i = 0; i < SS_COUNT(contents); i++)
        if (process->has & contents[i].bit)
            ss_json_string(json, NULL, contents[i].name);
    ss_json_end_array(json);
    ss_json_begin_object(json, "properties");
    SS_VEC_EACH (const ss_property, property, &process->properties)
        ss_json_string(json, property->key, property->value);
    ss_json_end_object(json);
    ss_json_end_object(json);
}

static void add_row(ss_table *table, const ss_process *process)
{
    ss_buffer holds = {0};
    for (size_t i = 0; i < SS_COUNT(contents); i++)
        if (process->has & contents[i].bit)
            ss_buffer_printf(&holds, "%s%s", holds.length ? ", " : "", contents[i].name);
    ss_table_cell(table, "%d", process->rank);
    ss_table_cell(table, "%s", role_names[process->role]);
    ss_table_cell(table, "%s", ss_format_time((double)span_of(process)).text);
    ss_table_cell(table, "%s", ss_format_count((int64_t)ss_process_main_steps(process)->count).text);
    ss_table_cell(table, "%s", holds.length ? ss_buffer_text(&holds) : "-");
    ss_buffer_release(&holds);
}

/* JSON lists them all. */
static void print_table(const ss_trace *trace)
{
    enum { MOST_ALIKE = 32 };
    ss_table table = {.headings = ">rank\trole\t>span\t>steps\tholds"};
    size_t alike = 0;
    size_t hidden = 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        const ss_process *process = trace->processes.items[i];
        const ss_process *before = i ? trace->processes.items[i - 1] : process;
        alike = before->rank == process->rank && before->role == process->role ? alike + 1 : 1;
        if (alike <= MOST_ALIKE)
            add_row(&table, process);
        hidden += alike > MOST_ALIKE;
    }
    ss_table_print(&table, stdout);
    if (hidden)
        ss_print_line(stdout, "and %s more in the same ranks and roles; --json lists them all",
                      ss_format_count((int64_t)hidden).text);
}

static ss_status answer(ss_trace *trace, const ss_arguments *arguments, ss_error *err)
{
    (void)err;
    if (ss_argument_text(arguments, "json")) {
        ss_json json = ss_begin_json(trace);
        ss_json_string(&json, "format", trace->format);
        ss_json_begin_array(&json, "processes");
        for (size_t i = 0; i < trace->processes.count; i++)
            write_process(&json, trace->processes.items[i]);
        ss_json_end_array(&json);
        ss_end_json(&json);
        return SS_OK;
    }
    ss_print_line(stdout, "format: %s", trace->format);
    print_table(trace);
    return SS_OK;
}

const ss_command ss_command_info = {
    .name = "info",
    .purpose = "what a capture or a trace holds, and whether it is whole",
    .operands = "[PATH...]",
    .example = "stepscope info traces/",
    .options = (const ss_option[]){SS_OPTION_RANK, SS_OPTION_JSON, {0}},
    .max_operands = SIZE_MAX,
    .answer = answer,
};
