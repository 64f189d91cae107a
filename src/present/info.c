#include "base/wrapping.h"
#include "present/parts.h"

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

static void write_process(ss_json *json, const ss_process *process)
{
    ss_json_int(json, "rank", process->rank);
    ss_json_count(json, "world_size", process->world_size ? process->world_size : SS_UNKNOWN);
    ss_json_string(json, "role", role_names[process->role]);
    ss_json_count(json, "pid", process->pid ? process->pid : SS_UNKNOWN);
    ss_write_name(json, "host", process->host);
    ss_json_micros(json, "begin_us", process->begin);
    ss_json_micros(json, "span_us", ss_wrapping_less(process->end, process->begin));
    ss_json_int(json, "steps", (int64_t)ss_process_main_steps(process)->count);
    SS_JSON_ARRAY (json, "holds")
        for (size_t i = 0; i < SS_COUNT(contents); i++)
            if (process->has & contents[i].bit)
                ss_json_string(json, NULL, contents[i].name);
    SS_JSON_OBJECT (json, "properties")
        SS_VEC_EACH (const ss_property, property, &process->properties)
            ss_json_string(json, property->key, property->value);
}

void ss_write_info(ss_json *json, const ss_trace *trace)
{
    ss_json_string(json, "format", trace->format);
    SS_JSON_EACH (json, "processes", ss_process *const, process, &trace->processes)
        write_process(json, *process);
}

static void add_row(ss_table *table, const ss_process *process)
{
    ss_buffer holds = {0};
    for (size_t i = 0; i < SS_COUNT(contents); i++)
        if (process->has & contents[i].bit)
            ss_buffer_printf(&holds, "%s%s", holds.length ? ", " : "", contents[i].name);
    ss_table_cell(table, "%d", process->rank);
    ss_table_cell(table, "%s", role_names[process->role]);
    ss_table_time(table, ss_wrapping_less(process->end, process->begin));
    ss_table_count(table, ss_process_main_steps(process)->count);
    ss_table_cell(table, "%s", holds.length ? ss_buffer_text(&holds) : "-");
    ss_buffer_release(&holds);
}

void ss_print_info(FILE *out, const ss_trace *trace)
{
    enum { MOST_ALIKE = 32 };
    ss_print_line(out, "format: %s", trace->format);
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
    ss_table_print(&table, out);
    if (hidden)
        ss_print_line(out, "and %s more in the same ranks and roles; --json lists them all",
                      ss_format_count((int64_t)hidden).text);
}
