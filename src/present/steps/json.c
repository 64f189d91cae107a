#include "model/stack.h"
#include "present/flaws.h"
#include "present/steps/output.h"
#include "present/timing.h"

#include <math.h>

static void write_cost(ss_json *json, const char *key, const ss_rank_steps *rank, double cost)
{
    ss_json_micros(json, key, llround(ss_per_step(rank, cost)));
}

static void write_modules(ss_json *json, const ss_rank_steps *rank)
{
    const ss_process *process = rank->stack_times.timing->process;
    ss_json_begin_array(json, "modules");
    SS_VEC_EACH (const ss_module_cost, module, &rank->modules) {
        ss_json_begin_object(json, NULL);
        ss_json_string(json, "name", ss_text(process, module->path));
        ss_json_string(json, "class", module->type ? ss_text(process, module->type) : NULL);
        write_cost(json, "forward_us", rank, module->forward);
        write_cost(json, "backward_us", rank, module->backward);
        write_cost(json, "self_forward_us", rank, module->self_forward);
        write_cost(json, "self_backward_us", rank, module->self_backward);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

static void write_lines(ss_json *json, const ss_rank_steps *rank)
{
    const ss_process *process = rank->stack_times.timing->process;
    ss_json_begin_array(json, "lines");
    SS_VEC_EACH (const ss_cost, line, &rank->lines) {
        const ss_frame *frame = ss_stack_user_frame(process, line->stack);
        ss_json_begin_object(json, NULL);
        ss_json_string(json, "file", ss_text(process, frame->file));
        ss_json_int(json, "line", frame->line);
        ss_json_string(json, "function", ss_text(process, frame->function));
        write_cost(json, "own_us", rank, line->of[SS_MEASURE_FORWARD]);
        write_cost(json, "backward_us", rank, line->of[SS_MEASURE_BACKWARD]);
        write_cost(json, "between_operators_us", rank, line->of[SS_MEASURE_PYTHON]);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

static void write_each(ss_json *json, const ss_timing *timing)
{
    ss_json_begin_array(json, "each");
    SS_VEC_EACH (const ss_step, step, timing->steps) {
        ss_json_begin_object(json, NULL);
        ss_json_micros(json, "duration_us", step->duration);
        ss_write_phases(json, step->phases);
        ss_write_known_micros(json, "collector_us", step->collector);
        ss_write_known_micros(json, "delay_us", timing->process->has & SS_HAS_DELAYS ? step->delay : SS_UNKNOWN);
        ss_json_count(json, "samples", step->samples > 0 ? step->samples : SS_UNKNOWN);
        ss_json_count(json, "input_bytes", step->input_bytes > 0 ? step->input_bytes : SS_UNKNOWN);
        ss_json_count(json, "peak_bytes", step->peak_bytes);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

void ss_write_steps(const ss_trace *trace, const ss_rank_steps *ranks, size_t count, ss_steps_view view)
{
    ss_json json = ss_begin_json(trace);
    ss_json_begin_array(&json, "ranks");
    for (size_t i = 0; i < count; i++) {
        const ss_rank_steps *rank = &ranks[i];
        ss_json_begin_object(&json, NULL);
        ss_write_timing(&json, rank->stack_times.timing);
        ss_json_double(&json, "compiled_share", ss_stack_times_compiled_share(&rank->stack_times));
        ss_json_int(&json, "steps_covered", (int64_t)rank->stack_times.steps_covered);
        write_modules(&json, rank);
        write_lines(&json, rank);
        ss_write_pace(&json, rank->stack_times.timing->process, &rank->pace);
        if (view.each)
            write_each(&json, rank->stack_times.timing);
        ss_json_end_object(&json);
    }
    ss_json_end_array(&json);
    ss_end_json(&json);
}
