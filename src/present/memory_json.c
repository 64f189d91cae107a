#include "analyze/memory/owners.h"
#include "present/parts.h"

static const char *const moment_keys[SS_MOMENT_COUNT] = {[SS_AT_PEAK] = "peak",
                                                         [SS_AFTER_STEP] = "after_step",
                                                         [SS_AT_CHOSEN] = "chosen",
                                                         [SS_AT_FAILURE] = "failure",
                                                         [SS_AT_END] = "end"};

/* Largest first. With `all`, those that hold nothing follow. `owners` may be NULL. */
static void write_owners(ss_json *json, const char *key, const ss_by_owner *owners, bool all)
{
    SS_JSON_OBJECT_IF (json, key, owners) {
        ss_owner order[SS_OWNER_COUNT];
        size_t count = ss_by_owner_rank(owners, order);
        for (size_t i = 0; i < count; i++)
            ss_json_int(json, ss_owner_name(order[i]), owners->bytes[order[i]]);
        for (int owner = 0; all && owner < SS_OWNER_COUNT; owner++)
            if (owners->bytes[owner] <= 0)
                ss_json_int(json, ss_owner_name(owner), 0);
    }
}

static void write_moment(ss_json *json, const ss_process *process, const ss_moment *moment)
{
    static const char *const keys[SS_GROUPING_COUNT] = {"lines", "modules", "labels"};
    ss_json_int(json, "bytes", moment->bytes);
    ss_json_micros(json, "time_us", ss_moment_offset(process, moment));
    ss_json_count(json, "step", moment->step < 0 ? SS_UNKNOWN : moment->step + (int64_t)process->cycle.steps_before);
    ss_write_name(json, "phase", ss_text(process, moment->phase));
    ss_write_name(json, "operator", ss_text(process, moment->operator_name));
    ss_write_frame(json, process, ss_stack_user_frame(process, moment->stack));
    write_owners(json, "owners", &moment->owners, true);
    for (int by = 0; by < SS_GROUPING_COUNT; by++)
        SS_JSON_EACH (json, keys[by], const ss_holding, holding, &moment->holdings.groups[by]) {
            if (by == SS_GROUP_LINE)
                ss_write_line(json, holding->name, holding->line);
            else
                ss_json_string(json, by == SS_GROUP_MODULE ? "module" : "label", holding->name);
            ss_json_int(json, "bytes", holding->bytes);
            ss_json_int(json, "blocks", holding->blocks);
            write_owners(json, "owners", &holding->owners, false);
        }
}

static void write_exhaustion(ss_json *json, const ss_device_memory *memory)
{
    ss_exhaustion exhaustion = ss_exhaustion_explain(memory);
    SS_JSON_OBJECT_IF (json, "oom", exhaustion.kind != SS_ENDED_WELL) {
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
    }
}

void ss_write_memory(ss_json *json, const ss_memory *memory, const ss_pools *pools)
{
    SS_JSON_EACH (json, "devices", const ss_device_memory, device, memory) {
        const ss_process *process = device->process;
        const ss_moment *after_step = &device->moments[SS_AFTER_STEP];
        ss_json_int(json, "rank", process->rank);
        ss_json_string(json, "device", ss_device_name(device->device).text);
        ss_json_count(json, "pid", process->pid ? process->pid : SS_UNKNOWN);
        ss_json_int(json, "peak_bytes", device->moments[SS_AT_PEAK].bytes);
        write_owners(json, "at_peak", &device->moments[SS_AT_PEAK].owners, true);
        write_owners(json, "after_step", after_step->exists ? &after_step->owners : NULL, true);
        ss_json_int(json, "unseen_peak_bytes", device->unseen_bytes);
        ss_json_bool(json, "owners_stated", ss_owners_were_stated(process));
        write_exhaustion(json, device);
        ss_write_pool(json, pools, process->rank, device->device);
        SS_JSON_OBJECT (json, "moments")
            for (size_t kind = 0; kind < SS_MOMENT_COUNT; kind++)
                SS_JSON_OBJECT_IF (json, moment_keys[kind], device->moments[kind].exists)
                    write_moment(json, process, &device->moments[kind]);
        SS_JSON_EACH (json, "steps", const ss_step_memory, step, &device->steps) {
            ss_json_int(json, "step", (int64_t)(process->cycle.steps_before + step->step));
            ss_json_int(json, "peak_bytes", step->peak_bytes);
            ss_json_int(json, "after_step_bytes", ss_by_owner_total(&step->after));
            write_owners(json, "at_peak", &step->at_peak, false);
            write_owners(json, "after_step", &step->after, false);
        }
    }
}
