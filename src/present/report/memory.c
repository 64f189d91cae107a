#include "analyze/memory/curve.h"
#include "model/stack.h"
#include "present/memory/output.h"
#include "present/report/sections.h"

/* The devices share all but the first of these. */
enum { MOST_DEVICES = 16, POINTS = 5000, FRAMES = 2400, HOLDINGS = 1200 };

static void write_point(ss_json *json, const ss_process *process, const ss_curve_point *point)
{
    ss_json_begin_array(json, NULL);
    ss_json_micros(json, NULL, ss_wrapping_less(point->begin, process->begin));
    ss_json_micros(json, NULL, ss_wrapping_less(point->time, process->begin));
    ss_json_count(json, NULL, ss_steps_find(ss_process_main_steps(process), point->time));
    ss_json_count(json, NULL, point->is_gap ? SS_UNKNOWN : point->bytes);
    ss_json_int(json, NULL, point->lowest);
    ss_json_count(json, NULL, point->reserved);
    ss_json_begin_array(json, NULL);
    for (int owner = 0; owner < SS_OWNER_COUNT; owner++)
        ss_json_int(json, NULL, point->owners.bytes[owner]);
    ss_json_end_array(json);
    ss_json_begin_array(json, NULL);
    for (size_t i = 0; i < SS_CURVE_SHARES && point->shares[i].bytes; i++) {
        ss_json_int(json, NULL, (int64_t)point->shares[i].site);
        ss_json_int(json, NULL, point->shares[i].bytes);
        ss_json_int(json, NULL, point->shares[i].blocks);
    }
    ss_json_end_array(json);
    ss_json_end_array(json);
}

/* Only those that some point names. */
static bool write_sites(ss_json *json, const ss_process *process, const ss_curve *curve)
{
    bool *named = calloc(curve->sites.count + 1, sizeof *named);
    if (!named)
        return false;
    SS_VEC_EACH (const ss_curve_point, point, &curve->points)
        for (size_t i = 0; i < SS_CURVE_SHARES && point->shares[i].bytes; i++)
            named[point->shares[i].site] = true;
    ss_json_begin_array(json, "sites");
    for (size_t i = 0; i < curve->sites.count; i++) {
        const ss_curve_site *site = &curve->sites.items[i];
        if (!named[i])
            continue;
        ss_json_begin_object(json, NULL);
        ss_json_int(json, "id", (int64_t)i);
        ss_json_string(json, "file", site->file ? ss_text(process, site->file) : NULL);
        ss_json_int(json, "line", site->line);
        ss_json_string(json, "owner", ss_owner_name(site->owner));
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
    free(named);
    return true;
}

/* The least that a frame must hold to be among at most `most`. Its callers hold as much, so they are kept too. */
static int64_t smallest_frame(const ss_curve *curve, size_t most)
{
    for (int64_t least = 1;; least *= 2) {
        size_t kept = 0;
        SS_VEC_EACH (const int64_t, bytes, &curve->at_peak)
            kept += *bytes >= least;
        if (kept <= most || least > INT64_MAX / 2)
            return least;
    }
}

static void write_frames(ss_json *json, const ss_process *process, const ss_curve *curve, size_t most)
{
    int64_t least = smallest_frame(curve, most);
    ss_json_begin_array(json, "frames");
    for (ss_stack stack = 1; stack < curve->at_peak.count; stack++) {
        const ss_frame *frame = ss_stack_frame(process, stack);
        if (curve->at_peak.items[stack] < least)
            continue;
        const char *file = ss_text(process, frame->file);
        bool is_code = frame->kind != SS_FRAME_MODULE && frame->kind != SS_FRAME_LABEL;
        ss_json_begin_object(json, NULL);
        ss_json_int(json, "id", stack);
        ss_json_int(json, "parent", frame->parent);
        ss_json_string(json, "name", ss_text(process, frame->function));
        ss_json_string(json, "file", is_code && *file ? file : NULL);
        ss_json_int(json, "line", frame->line);
        ss_json_bool(json, "library", is_code && !(ss_frame_is_python(frame) && ss_is_user_file(process, file)));
        ss_json_int(json, "bytes", curve->at_peak.items[stack]);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

static ss_status write_curve(ss_json *json, const ss_device_memory *device, size_t devices, ss_error *err)
{
    const ss_process *process = device->process;
    ss_curve curve;
    ss_status status = ss_curve_trace(device, POINTS / devices, &curve, err);
    if (status == SS_OK) {
        /* Where events may be missing, the last level is not known to have lasted. */
        ss_time end = process->flaws.count && curve.points.count ? ss_vec_last(&curve.points)->time : process->end;
        ss_json_begin_object(json, NULL);
        ss_json_micros(json, "end_us", ss_wrapping_less(end, process->begin));
        ss_json_begin_array(json, "points");
        SS_VEC_EACH (const ss_curve_point, point, &curve.points)
            write_point(json, process, point);
        ss_json_end_array(json);
        write_frames(json, process, &curve, FRAMES / devices);
        status = write_sites(json, process, &curve) ? SS_OK : ss_fail_nomem(err);
        ss_json_end_object(json);
    }
    ss_curve_release(&curve);
    return status;
}

/* Those that ran out, then accelerators, and the fullest of them first. */
static int by_interest(const void *left, const void *right)
{
    const ss_device_memory *a = left;
    const ss_device_memory *b = right;
    if (!a->failures != !b->failures)
        return a->failures ? -1 : 1;
    if (!a->device != !b->device)
        return a->device ? -1 : 1;
    int order = SS_COMPARE(b->moments[SS_AT_PEAK].bytes, a->moments[SS_AT_PEAK].bytes);
    return order ? order : SS_COMPARE(a->process->rank, b->process->rank);
}

/* Leaves what the page shows beside the curve: the modules at the peak. */
static void trim_device(ss_device_memory *device, size_t devices)
{
    device->steps.count = 0;
    for (int kind = 0; kind < SS_MOMENT_COUNT; kind++) {
        for (int by = 0; by < SS_GROUPING_COUNT; by++) {
            ss_holding_list *list = &device->moments[kind].holdings.groups[by];
            list->count = kind == SS_AT_PEAK && by == SS_GROUP_MODULE ? SS_MIN(list->count, HOLDINGS / devices) : 0;
        }
    }
}

static ss_status write_devices(ss_json *json, ss_memory *memory, const ss_pools *pools, ss_error *err)
{
    ss_vec_sort(memory, by_interest);
    ss_memory shown = *memory;
    shown.count = SS_MIN(shown.count, (size_t)MOST_DEVICES);
    SS_VEC_EACH (ss_device_memory, device, &shown)
        trim_device(device, shown.count);
    ss_json_begin_object(json, "memory");
    ss_json_int(json, "count", (int64_t)memory->count);
    ss_json_begin_array(json, "owners");
    for (int owner = 0; owner < SS_OWNER_COUNT; owner++)
        ss_json_string(json, NULL, ss_owner_name(owner));
    ss_json_end_array(json);
    ss_memory_write_json(json, &shown, pools);
    ss_json_begin_array(json, "curves");
    SS_VEC_EACH (const ss_device_memory, device, &shown)
        SS_TRY(write_curve(json, device, shown.count, err));
    ss_json_end_array(json);
    ss_json_end_object(json);
    return SS_OK;
}

ss_status ss_report_memory(ss_json *json, ss_trace *trace, ss_error *err)
{
    ss_memory memory;
    ss_status status = ss_memory_analyze(trace, &(ss_memory_options){.holdings = true}, &memory, err);
    bool has_accelerator = false;
    SS_VEC_EACH (const ss_device_memory, device, &memory)
        has_accelerator |= device->device != 0;
    ss_pools pools = {0};
    if (status == SS_OK && has_accelerator)
        status = ss_fragmentation_measure(trace, &pools, err);
    if (status == SS_OK)
        status = write_devices(json, &memory, &pools, err);
    ss_vec_release(&pools);
    ss_memory_release(&memory);
    return status;
}
