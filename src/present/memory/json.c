#include "analyze/memory/exhaustion.h"
#include "analyze/memory/owners.h"
#include "model/stack.h"
#include "present/memory/output.h"
#include "present/pools.h"

/* Largest first. With `all`, those that hold nothing follow. */
static void write_owners(ss_json *json, const char *key, const ss_by_owner *owners, bool all)
{
    ss_owner order[SS_OWNER_COUNT];
    size_t count = ss_by_owner_rank(owners, order);
    ss_json_begin_object(json, key);
    for (size_t i = 0; i < count; i++)
        ss_json_int(json, ss_owner_name(order[i]), owners->bytes[order[i]]);
    for (int owner = 0; all && owner < SS_OWNER_COUNT; owner++)
        if (owners->bytes[owner] <= 0)
            ss_json_int(json, ss_owner_name(owner), 0);
    ss_json_end_object(json);
}

static void write_holdings(ss_json *json, const ss_holdings *holdings)
{
    static const char *const keys[SS_GROUPING_COUNT][2] = {[SS_GROUP_LINE] = {"lines", "file"},
                                                           [SS_GROUP_MODULE] = {"modules", "module"},
                                                           [SS_GROUP_LABEL] = {"labels", "label"}};
    for (int by = 0; by < SS_GROUPING_COUNT; by++) {
        ss_json_begin_array(json, keys[by][0]);
        SS_VEC_EACH (const ss_holding, holding, &holdings->groups[by]) {
            ss_json_begin_object(json, NULL);
            ss_json_string(json, keys[by][1], holding->name);
            if (by == SS_GROUP_LINE)
                ss_json_count(json, "line", holding->name ? (int64_t)holding->line : SS_UNKNOWN);
            ss_json_int(json, "bytes", holding->bytes);
            ss_json_int(json, "blocks", holding->blocks);
            write_owners(json, "owners", &holding->owners, false);
            ss_json_end_object(json);
        }
        ss_json_end_array(json);
    }
}

static void write_moment(ss_json *json, const char *key, const ss_process *process, const ss_moment *moment)
{
    if (!moment->exists) {
        ss_json_null(json, key);
        return;
    }
    const ss_frame *frame = ss_stack_user_frame(process, moment->stack);
    ss_json_begin_object(json, key);
    ss_json_int(json, "bytes", moment->bytes);
    ss_json_micros(json, "time_us", ss_moment_offset(process, moment));
    ss_json_count(json, "step", moment->step < 0 ? SS_UNKNOWN : moment->step + (int64_t)process->cycle.steps_before);
    ss_json_string(json, "phase", moment->phase ? ss_text(process, moment->phase) : NULL);
    ss_json_string(json, "operator", moment->operator_name ? ss_text(process, moment->operator_name) : NULL);
    ss_json_string(json, "file", frame ? ss_text(process, frame->file) : NULL);
    ss_json_count(json, "line", frame ? (int64_t)frame->line : SS_UNKNOWN);
    write_owners(json, "owners", &moment->owners, true);
    write_holdings(json, &moment->holdings);
    ss_json_end_object(json);
}

static void write_steps(ss_json *json, const ss_device_memory *memory)
{
    ss_json_begin_array(json, "steps");
    SS_VEC_EACH (const ss_step_memory, step, &memory->steps) {
        ss_json_begin_object(json, NULL);
        ss_json_int(json, "step", (int64_t)(memory->process->cycle.steps_before + step->step));
        ss_json_int(json, "peak_bytes", step->peak_bytes);
        ss_json_int(json, "after_step_bytes", ss_by_owner_total(&step->after));
        write_owners(json, "at_peak", &step->at_peak, false);
        write_owners(json, "after_step", &step->after, false);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

static const char *const moment_keys[SS_MOMENT_COUNT] = {[SS_AT_PEAK] = "peak",
                                                         [SS_AFTER_STEP] = "after_step",
                                                         [SS_AT_CHOSEN] = "chosen",
                                                         [SS_AT_FAILURE] = "failure",
                                                         [SS_AT_END] = "end"};

static void write_exhaustion(ss_json *json, const ss_device_memory *memory)
{
    ss_exhaustion exhaustion = ss_exhaustion_explain(memory);
    if (exhaustion.kind == SS_ENDED_WELL) {
        ss_json_null(json, "oom");
        return;
    }
    ss_json_begin_object(json, "oom");
    ss_json_string(json, "kind", ss_ending_kind_name(exhaustion.kind));
    ss_json_string(json, "moment", moment_keys[exhaustion.moment]);
    ss_json_count(json, "request_bytes", exhaustion.request);
    ss_json_int(json, "failures", memory->failures);
    ss_json_int(json, "held_bytes", memory->moments[exhaustion.moment].bytes);
    ss_json_count(json, "capacity_bytes", exhaustion.capacity);
    ss_json_bool(json, "leak_led_there", exhaustion.leak_led_there);
    ss_json_count(json, "batch", exhaustion.batch);
    ss_json_count(json, "largest_batch", exhaustion.largest_batch);
    ss_json_bool(json, "extrapolated", exhaustion.extrapolated);
    ss_json_end_object(json);
}

static void write_device(ss_json *json, const ss_device_memory *memory, const ss_pools *pools)
{
    const ss_process *process = memory->process;
    ss_json_begin_object(json, NULL);
    ss_json_int(json, "rank", process->rank);
    ss_json_string(json, "device", ss_device_name(memory->device).text);
    ss_json_count(json, "pid", process->pid ? process->pid : SS_UNKNOWN);
    ss_json_int(json, "peak_bytes", memory->moments[SS_AT_PEAK].bytes);
    write_owners(json, "at_peak", &memory->moments[SS_AT_PEAK].owners, true);
    if (memory->moments[SS_AFTER_STEP].exists)
        write_owners(json, "after_step", &memory->moments[SS_AFTER_STEP].owners, true);
    else
        ss_json_null(json, "after_step");
    ss_json_int(json, "unseen_peak_bytes", memory->unseen_bytes);
    ss_json_bool(json, "owners_stated", ss_owners_were_stated(process));
    write_exhaustion(json, memory);
    ss_pools_write_json(json, pools, process->rank, memory->device);
    ss_json_begin_object(json, "moments");
    for (size_t kind = 0; kind < SS_MOMENT_COUNT; kind++)
        write_moment(json, moment_keys[kind], process, &memory->moments[kind]);
    ss_json_end_object(json);
    write_steps(json, memory);
    ss_json_end_object(json);
}

void ss_memory_write_json(ss_json *json, const ss_memory *memory, const ss_pools *pools)
{
    ss_json_begin_array(json, "devices");
    SS_VEC_EACH (const ss_device_memory, device, memory)
        write_device(json, device, pools);
    ss_json_end_array(json);
}
