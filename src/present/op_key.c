#include "present/op_key.h"

#include <inttypes.h>

static const char *text_or(const ss_names *names, ss_name name, const char *otherwise)
{
    return name ? ss_names_text(names, name) : otherwise;
}

static const char *describe_line(ss_buffer *text, const ss_names *names, const ss_op_key *key)
{
    if (!key->file)
        return "(no line)";
    ss_buffer_printf(text, "%s:%" PRIu32, ss_names_text(names, key->file), key->line);
    return ss_buffer_text(text);
}

/* The frame after `frame`, the first for NULL, and NULL after the last. */
static const char *next_frame(const ss_names *names, ss_name stack, const char *frame)
{
    const char *first = ss_names_text(names, stack);
    const char *next = frame ? frame + strlen(frame) + 1 : first;
    return next < first + ss_names_length(names, stack) ? next : NULL;
}

static void write_name(ss_json *json, const ss_names *names, const ss_op_key *key, unsigned by)
{
    ss_buffer text = {0};
    if (by & SS_BY_NAME)
        ss_json_string(json, "name", text_or(names, key->name, "(no operator)"));
    else if (by & SS_BY_MODULE)
        ss_json_string(json, "name", text_or(names, key->module, "(no module)"));
    else
        ss_json_string(json, "name", describe_line(&text, names, key));
    ss_buffer_release(&text);
}

static void write_stack(ss_json *json, const char *key, const ss_names *names, ss_name stack)
{
    ss_json_begin_array(json, key);
    for (const char *frame = NULL; (frame = next_frame(names, stack, frame));)
        ss_json_string(json, NULL, frame);
    ss_json_end_array(json);
}

void ss_write_op_key(ss_json *json, const ss_names *names, const ss_op_key *key, unsigned by)
{
    write_name(json, names, key, by);
    if (by & SS_BY_MODULE)
        ss_json_string(json, "module", text_or(names, key->module, NULL));
    if (by & SS_BY_LINE) {
        ss_json_string(json, "file", text_or(names, key->file, NULL));
        ss_json_count(json, "line", key->file ? (int64_t)key->line : SS_UNKNOWN);
    }
    if (by & SS_BY_SHAPE) {
        ss_json_begin_array(json, "shapes");
        if (key->shapes) /* it is JSON already, and holds only numbers */
            fwrite(ss_names_text(names, key->shapes) + 1, 1, ss_names_length(names, key->shapes) - 2, json->out);
        ss_json_end_array(json);
    }
    if (by & SS_BY_STACK && by & SS_BY_CALL)
        ss_json_int(json, "stack_id", key->stack);
    else if (by & SS_BY_STACK)
        write_stack(json, "stack", names, key->stack);
}

ss_status ss_write_call_stacks(ss_json *json, const ss_ops *ops, ss_error *err)
{
    bool *written = calloc(ops->names.entries.count + 1, sizeof *written);
    if (!written)
        return ss_fail_nomem(err);
    ss_json_begin_object(json, "stacks");
    SS_VEC_EACH (const ss_op_row, row, &ops->rows) {
        if (written[row->key.stack])
            continue;
        written[row->key.stack] = true;
        char id[16];
        snprintf(id, sizeof id, "%" PRIu32, row->key.stack);
        write_stack(json, id, &ops->names, row->key.stack);
    }
    ss_json_end_object(json);
    free(written);
    return SS_OK;
}

void ss_add_op_key_cells(ss_table *table, const ss_names *names, const ss_op_key *key, unsigned by)
{
    ss_buffer text = {0};
    if (by & SS_BY_NAME)
        ss_table_cell(table, "%s", text_or(names, key->name, "(no operator)"));
    if (by & SS_BY_MODULE)
        ss_table_cell(table, "%s", text_or(names, key->module, "(no module)"));
    if (by & SS_BY_LINE)
        ss_table_cell(table, "%s", describe_line(&text, names, key));
    if (by & SS_BY_SHAPE)
        ss_table_cell(table, "%s", text_or(names, key->shapes, "[]"));
    if (by & SS_BY_STACK) {
        text.length = 0;
        for (const char *frame = NULL; (frame = next_frame(names, key->stack, frame));)
            ss_buffer_printf(&text, "%s%s", text.length ? " < " : "", frame);
        ss_table_cell(table, "%s", key->stack ? ss_buffer_text(&text) : "(no stack)");
    }
    ss_buffer_release(&text);
}

static void write_call(ss_json *json, const ss_op_row *row)
{
    ss_json_int(json, "id", row->key.call);
    ss_json_count(json, "parent", row->call.parent ? (int64_t)row->call.parent : SS_UNKNOWN);
    ss_json_micros(json, "begin_us", row->call.begin);
    ss_json_count(json, "thread", row->call.thread);
    ss_json_count(json, "sequence", row->call.sequence);
    ss_json_bool(json, "async", row->call.is_async);
}

void ss_write_op_row(ss_json *json, const ss_ops *ops, unsigned by, const ss_op_row *row)
{
    ss_json_begin_object(json, NULL);
    ss_write_op_key(json, &ops->names, &row->key, by);
    if (by & SS_BY_NAME)
        ss_json_string(json, "category", ss_category_name(row->category));
    if (by & SS_BY_CALL)
        write_call(json, row);
    ss_json_int(json, "count", row->count);
    ss_json_micros(json, "total_us", row->total.time);
    ss_json_micros(json, "self_us", row->self.time);
    if (ops->has_device_time) {
        ss_json_micros(json, "device_us", row->total.device_time);
        ss_json_micros(json, "self_device_us", row->self.device_time);
    } else {
        ss_json_null(json, "device_us");
        ss_json_null(json, "self_device_us");
    }
    if (ops->has_memory) {
        ss_json_int(json, "cpu_bytes", row->total.cpu_bytes);
        ss_json_int(json, "self_cpu_bytes", row->self.cpu_bytes);
        ss_json_int(json, "device_bytes", row->total.device_bytes);
        ss_json_int(json, "self_device_bytes", row->self.device_bytes);
    }
    if (ops->has_flops && row->flops > 0)
        ss_json_double(json, "flops", row->flops);
    else if (ops->has_flops)
        ss_json_null(json, "flops");
    ss_json_end_object(json);
}
