#include "present/leaks/json.h"

#include "model/stack.h"

#include <math.h>

static void write_place(ss_json *json, const ss_process *process, const ss_growth_line *line)
{
    const ss_frame *frame = line ? line->frame : NULL;
    ss_name module = line ? ss_stack_module(process, line->stack) : 0;
    ss_json_string(json, "file", frame ? ss_text(process, frame->file) : NULL);
    ss_json_count(json, "line", frame ? (int64_t)frame->line : SS_UNKNOWN);
    ss_json_string(json, "function", frame ? ss_text(process, frame->function) : NULL);
    ss_json_string(json, "module", module ? ss_text(process, module) : NULL);
    ss_json_bool(json, "in_backward", line && line->in_backward);
}

static void write_rate(ss_json *json, double bytes_per_step)
{
    ss_json_count(json, "bytes_per_step", isnan(bytes_per_step) ? SS_UNKNOWN : llround(bytes_per_step));
}

static void write_shape(ss_json *json, const char *shape)
{
    if (!shape) {
        ss_json_null(json, "shape");
        return;
    }
    ss_json_begin_array(json, "shape");
    for (char *end; *(shape += strcspn(shape, "0123456789")); shape = end)
        ss_json_int(json, NULL, strtoll(shape, &end, 10));
    ss_json_end_array(json);
}

void ss_write_growth(ss_json *json, const ss_growth *growth)
{
    ss_json_string(json, "verdict", ss_verdict_name(growth->verdict));
    ss_json_string(json, "reason", growth->reason);
    ss_json_int(json, "rank", growth->process->rank);
    ss_json_int(json, "pid", growth->process->pid);
    ss_json_bool(json, "worker", growth->process->role == SS_ROLE_WORKER);
    ss_json_string(json, "device", ss_device_name(growth->device).text);
    write_rate(json, growth->bytes_per_step);
    ss_json_count(json, "bytes", growth->bytes);
    ss_json_string(json, "series", growth->per_evaluation ? "evaluation" : "training");
    int64_t earlier = (int64_t)growth->process->cycle.steps_before;
    ss_json_int(json, "first_step", earlier + growth->first_step);
    ss_json_int(json, "last_step", earlier + growth->last_step);
    ss_json_count(json, "steps_left", growth->steps_left);
    write_place(json, growth->process, growth->lines.count ? growth->lines.items : NULL);
    ss_json_string(json, "dtype", growth->dtype);
    write_shape(json, growth->shape);
    ss_json_string(json, "held_by", growth->held_by);
    ss_json_count(json, "held_at_step", growth->held_at_step);
    ss_json_begin_array(json, "lines");
    SS_VEC_EACH (const ss_growth_line, line, &growth->lines) {
        ss_json_begin_object(json, NULL);
        write_place(json, growth->process, line);
        write_rate(json, line->bytes_per_step);
        ss_json_int(json, "bytes", line->bytes);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

void ss_write_growths(ss_json *json, const char *key, const ss_growths *growths)
{
    ss_json_begin_array(json, key);
    SS_VEC_EACH (const ss_growth, growth, growths) {
        ss_json_begin_object(json, NULL);
        ss_write_growth(json, growth);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}
