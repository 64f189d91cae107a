#include "analyze/ops.h"
#include "base/units.h"
#include "cli/answer.h"
#include "cli/step_range.h"
#include "present/op_key.h"
#include "present/table.h"
#include "present/text.h"

enum { DEFAULT_TOP = 20 };

typedef struct request {
    ss_ops_options options;
    int64_t top;
} request;

static const char *const order_names[SS_OPS_ORDER_COUNT] = {
    [SS_OPS_BY_SELF] = "self",     [SS_OPS_BY_TOTAL] = "total",
    [SS_OPS_BY_COUNT] = "count",   [SS_OPS_BY_SELF_DEVICE] = "self-device",
    [SS_OPS_BY_DEVICE] = "device", [SS_OPS_BY_SELF_MEMORY] = "self-memory",
    [SS_OPS_BY_MEMORY] = "memory",
};

static ss_status parse_grouping(const char *text, unsigned *by, ss_error *err)
{
    static const struct {
        const char *word;
        unsigned by;
    } words[] = {{"name", SS_BY_NAME}, {"shape", SS_BY_NAME | SS_BY_SHAPE}, {"module", SS_BY_MODULE},
                 {"line", SS_BY_LINE}, {"stack", SS_BY_NAME | SS_BY_STACK}, {"call", SS_BY_NAME | SS_BY_CALL}};
    for (const char *at = text; at;) {
        size_t length = strcspn(at, ",");
        size_t i = 0;
        while (i < SS_COUNT(words) && (strlen(words[i].word) != length || strncmp(at, words[i].word, length) != 0))
            i++;
        if (i == SS_COUNT(words))
            return ss_fail(err, SS_ERR_USAGE,
                           "--by takes name, shape, module, line, stack or call, or several with commas, not '%s'",
                           text);
        *by |= words[i].by;
        at = at[length] ? at + length + 1 : NULL;
    }
    return SS_OK;
}

static ss_status parse_request(const ss_arguments *arguments, void *out, ss_error *err)
{
    request *asked = out;
    ss_ops_options *options = &asked->options;
    *options = (ss_ops_options){.without_workers = ss_argument_text(arguments, "no-workers"),
                                .without_folding = ss_argument_text(arguments, "no-fold"),
                                .flops = ss_argument_text(arguments, "flops")};
    const char *by = ss_argument_text(arguments, "by");
    SS_TRY(parse_grouping(by ? by : "name", &options->by, err));
    int64_t depth = 0;
    SS_TRY(ss_argument_number(arguments, "depth", &depth, err));
    options->stack_depth = (size_t)depth;
    options->by |= depth ? SS_BY_NAME | SS_BY_STACK : 0;
    const char *sort = ss_argument_text(arguments, "sort");
    for (int order = 0; sort && order < SS_OPS_ORDER_COUNT; order++)
        if (strcmp(sort, order_names[order]) == 0)
            options->order = order;
    if (sort && options->by & SS_BY_CALL)
        return ss_fail(err, SS_ERR_USAGE,
                       "--by call lists calls in the order in which they began, so it takes no --sort");
    options->memory = ss_argument_text(arguments, "memory") || options->order == SS_OPS_BY_MEMORY ||
                      options->order == SS_OPS_BY_SELF_MEMORY;
    asked->top = DEFAULT_TOP;
    SS_TRY(ss_argument_number(arguments, "top", &asked->top, err));
    return ss_argument_steps(arguments, &options->steps, err);
}

static ss_status write_json(const ss_trace *trace, const ss_ops *ops, unsigned by, ss_error *err)
{
    ss_json json = ss_begin_json(trace);
    ss_json_micros(&json, "self_us", ops->self.time);
    ss_json_begin_array(&json, "ops");
    SS_VEC_EACH (const ss_op_row, row, &ops->rows)
        ss_write_op_row(&json, ops, by, row);
    ss_json_end_array(&json);
    ss_status status = by & SS_BY_CALL && by & SS_BY_STACK ? ss_write_call_stacks(&json, ops, err) : SS_OK;
    ss_end_json(&json);
    return status;
}

typedef struct columns {
    bool device_time, cpu_bytes, device_bytes;
} columns;

static columns choose_columns(const ss_ops *ops)
{
    columns shown = {.device_time = ops->has_device_time};
    SS_VEC_EACH (const ss_op_row, row, &ops->rows) {
        shown.cpu_bytes |= row->total.cpu_bytes != 0;
        shown.device_bytes |= row->total.device_bytes != 0;
    }
    shown.cpu_bytes |= ops->has_memory && !shown.device_bytes;
    return shown;
}

static void add_figures(ss_table *table, const ss_ops *ops, columns shown, const ss_op_row *row)
{
    ss_table_cell(table, "%s", ss_format_time((double)row->self.time).text);
    ss_table_cell(table, "%s", ss_format_percent((double)row->self.time / (double)SS_MAX(ops->self.time, 1)).text);
    ss_table_cell(table, "%s", ss_format_time((double)row->total.time).text);
    ss_table_cell(table, "%s", ss_format_count(row->count).text);
    ss_table_cell(table, "%s", row->count ? ss_format_time((double)row->total.time / (double)row->count).text : "-");
    if (shown.device_time) {
        ss_table_cell(table, "%s", ss_format_time((double)row->self.device_time).text);
        ss_table_cell(table, "%s", ss_format_time((double)row->total.device_time).text);
    }
    if (shown.cpu_bytes) {
        ss_table_cell(table, "%s", ss_format_bytes((double)row->self.cpu_bytes).text);
        ss_table_cell(table, "%s", ss_format_bytes((double)row->total.cpu_bytes).text);
    }
    if (shown.device_bytes) {
        ss_table_cell(table, "%s", ss_format_bytes((double)row->self.device_bytes).text);
        ss_table_cell(table, "%s", ss_format_bytes((double)row->total.device_bytes).text);
    }
    if (ops->has_flops && row->flops > 0)
        ss_table_cell(table, "%.3f", row->flops / 1e6);
    else if (ops->has_flops)
        ss_table_cell(table, "-");
}

static void print_text(const ss_ops *ops, unsigned by, size_t top)
{
    size_t count = top ? SS_MIN(top, ops->rows.count) : ops->rows.count;
    columns shown = choose_columns(ops);
    char headings[256];
    snprintf(headings, sizeof headings, ">self\t>share\t>total\t>calls\t>per call%s%s%s%s%s%s%s%s%s",
             shown.device_time ? "\t>self device\t>device" : "", shown.cpu_bytes ? "\t>self memory\t>memory" : "",
             shown.device_bytes ? "\t>self device memory\t>device memory" : "", ops->has_flops ? "\t>MFLOP" : "",
             by & SS_BY_NAME ? "\toperator" : "", by & SS_BY_MODULE ? "\tmodule" : "", by & SS_BY_LINE ? "\tline" : "",
             by & SS_BY_SHAPE ? "\tshapes" : "", by & SS_BY_STACK ? "\tstack" : "");
    ss_table table = {.headings = headings};
    for (size_t i = 0; i < count; i++) {
        add_figures(&table, ops, shown, &ops->rows.items[i]);
        ss_add_op_key_cells(&table, &ops->names, &ops->rows.items[i].key, by);
    }
    ss_table_print(&table, stdout);
    ss_print_line(stdout, "%s of self time in %s row%s%s", ss_format_time((double)ops->self.time).text,
                  ss_format_count((int64_t)ops->rows.count).text, ops->rows.count == 1 ? "" : "s",
                  count < ops->rows.count ? "; --top 0 shows them all" : "");
}

static ss_status answer(ss_trace *trace, const ss_arguments *arguments, ss_error *err)
{
    const request *asked = arguments->request;
    ss_ops ops;
    ss_status status = ss_ops_analyze(trace, &asked->options, &ops, err);
    if (status == SS_OK && ss_argument_text(arguments, "json"))
        status = write_json(trace, &ops, asked->options.by, err);
    else if (status == SS_OK)
        print_text(&ops, asked->options.by, (size_t)asked->top);
    ss_ops_release(&ops);
    return status;
}

const ss_command ss_command_ops = {
    .name = "ops",
    .purpose = "calls, time and memory per operator, module or source line",
    .operands = "[PATH...]",
    .example = "stepscope ops --by module --steps 10:20",
    .options =
        (const ss_option[]){
            {"by", 0, "KEYS", "group by name (default), shape, module, line, stack or call, or several: name,module"},
            {"depth", 0, "N", "group by the innermost N frames of the stack"},
            {"sort", 0, "self|total|count|self-device|device|self-memory|memory", "what comes first (default: self)"},
            {"memory", 0, NULL, "add the bytes that each row allocated, less those that it freed"},
            {"flops", 0, NULL, "add the arithmetic of convolutions, matrix products and attention"},
            {"no-workers", 0, NULL, "leave out DataLoader workers, as torch.profiler does"},
            {"no-fold", 0, NULL, "count an operator that only calls itself as two calls, as the file has it"},
            SS_OPTION_STEPS,
            SS_OPTION_WINDOW,
            SS_OPTION_RANK,
            SS_OPTION_TOP,
            SS_OPTION_JSON,
            {0},
        },
    .max_operands = SIZE_MAX,
    .parse = parse_request,
    .request_size = sizeof(request),
    .answer = answer,
};
