#include "present/report/sections.h"

/* The devices share these. */
enum { FRAMES = 2400, HOLDINGS = 1200 };

static void write_point(ss_json *json, const ss_process *process, const ss_curve_point *point)
{
    SS_JSON_ARRAY (json, NULL) {
        ss_json_micros(json, NULL, ss_wrapping_less(point->begin, process->begin));
        ss_json_micros(json, NULL, ss_wrapping_less(point->time, process->begin));
        ss_json_count(json, NULL, ss_steps_find(ss_process_main_steps(process), point->time));
        ss_json_count(json, NULL, point->is_gap ? SS_UNKNOWN : point->bytes);
        ss_json_int(json, NULL, point->lowest);
        ss_json_count(json, NULL, point->reserved);
        SS_JSON_ARRAY (json, NULL)
            for (int owner = 0; owner < SS_OWNER_COUNT; owner++)
                ss_json_int(json, NULL, point->owners.bytes[owner]);
        SS_JSON_ARRAY (json, NULL) {
            for (size_t i = 0; i < SS_CURVE_SHARES && point->shares[i].bytes; i++) {
                ss_json_int(json, NULL, (int64_t)point->shares[i].site);
                ss_json_int(json, NULL, point->shares[i].bytes);
                ss_json_int(json, NULL, point->shares[i].blocks);
            }
        }
    }
}

/* Only the sites that a point of the curve refers to. */
static void write_sites(ss_json *json, const ss_process *process, const ss_curve *curve)
{
    bool *named = calloc(curve->sites.count + 1, sizeof *named);
    json->text.failed |= !named;
    if (!named)
        return;
    SS_VEC_EACH (const ss_curve_point, point, &curve->points)
        for (size_t i = 0; i < SS_CURVE_SHARES && point->shares[i].bytes; i++)
            named[point->shares[i].site] = true;
    SS_JSON_ARRAY (json, "sites") {
        for (size_t i = 0; i < curve->sites.count; i++) {
            const ss_curve_site *site = &curve->sites.items[i];
            if (!named[i])
                continue;
            SS_JSON_OBJECT (json, NULL) {
                ss_json_int(json, "id", (int64_t)i);
                ss_json_string(json, "file", site->file ? ss_text(process, site->file) : NULL);
                ss_json_int(json, "line", site->line);
                ss_json_string(json, "owner", ss_owner_name(site->owner));
            }
        }
    }
    free(named);
}

/* A size that at most `most` frames reach. A caller holds at least as much as its callee, so the tree stays whole. */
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
    SS_JSON_ARRAY (json, "frames") {
        for (ss_stack stack = 1; stack < curve->at_peak.count; stack++) {
            const ss_frame *frame = ss_stack_frame(process, stack);
            if (curve->at_peak.items[stack] < least)
                continue;
            const char *file = ss_text(process, frame->file);
            bool is_code = frame->kind != SS_FRAME_MODULE && frame->kind != SS_FRAME_LABEL;
            SS_JSON_OBJECT (json, NULL) {
                ss_json_int(json, "id", stack);
                ss_json_int(json, "parent", frame->parent);
                ss_json_string(json, "name", ss_text(process, frame->function));
                ss_json_string(json, "file", is_code && *file ? file : NULL);
                ss_json_int(json, "line", frame->line);
                ss_json_bool(json, "library",
                             is_code && !(ss_frame_is_python(frame) && ss_is_user_file(process, file)));
                ss_json_int(json, "bytes", curve->at_peak.items[stack]);
            }
        }
    }
}

static void write_curve(ss_json *json, const ss_curve *curve, size_t devices)
{
    const ss_process *process = curve->memory->process;
    /* Where events may be missing, the last level is not known to have lasted. */
    ss_time end = process->flaws.count && curve->points.count ? ss_vec_last(&curve->points)->time : process->end;
    ss_json_micros(json, "end_us", ss_wrapping_less(end, process->begin));
    SS_JSON_ARRAY (json, "points")
        SS_VEC_EACH (const ss_curve_point, point, &curve->points)
            write_point(json, process, point);
    write_frames(json, process, curve, FRAMES / devices);
    write_sites(json, process, curve);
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

void ss_report_memory(ss_json *json, const ss_results *results)
{
    const ss_curves *curves = &results->curves;
    ss_memory shown = {0};
    bool has_accelerator = false;
    SS_VEC_EACH (const ss_curve, curve, curves) {
        ss_device_memory device = *curve->memory;
        trim_device(&device, curves->count);
        json->text.failed |= !ss_vec_push(&shown, device);
        has_accelerator |= device.device != 0;
    }
    SS_JSON_OBJECT (json, "memory") {
        ss_json_int(json, "count", (int64_t)results->memory.count);
        SS_JSON_ARRAY (json, "owners")
            for (int owner = 0; owner < SS_OWNER_COUNT; owner++)
                ss_json_string(json, NULL, ss_owner_name(owner));
        ss_write_memory(json, &shown, has_accelerator ? &results->pools : &(ss_pools){0});
        SS_JSON_EACH (json, "curves", const ss_curve, curve, curves)
            write_curve(json, curve, curves->count);
    }
    ss_vec_release(&shown);
}
