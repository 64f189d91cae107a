#include "present/steps/pace.h"

#include "base/units.h"
#include "model/stack.h"
#include "present/table.h"
#include "present/timing.h"

#include <inttypes.h>

static void write_waits(ss_json *json, const ss_process *process, const ss_pace *pace)
{
    ss_json_begin_array(json, "synchronisations");
    SS_VEC_EACH (const ss_waiting_line, line, &pace->waits) {
        const ss_frame *frame = ss_stack_user_frame(process, line->stack);
        ss_json_begin_object(json, NULL);
        ss_json_string(json, "file", frame ? ss_text(process, frame->file) : NULL);
        ss_json_count(json, "line", frame ? (int64_t)frame->line : SS_UNKNOWN);
        ss_json_double(json, "calls_per_step", (double)line->count / (double)pace->steps_covered);
        ss_json_micros(json, "wait_us", line->total / (ss_time)pace->steps_covered);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

void ss_write_pace(ss_json *json, const ss_process *process, const ss_pace *pace)
{
    ss_json_string(json, "clock", "host");
    if (pace->device.steps) {
        ss_json_begin_object(json, "device_time");
        ss_json_int(json, "steps", (int64_t)pace->device.steps);
        ss_json_micros(json, "mean_us", pace->device.mean);
        ss_write_phases(json, pace->device.phases);
        ss_json_end_object(json);
    } else {
        ss_json_null(json, "device_time");
    }
    if (pace->knows_waits)
        write_waits(json, process, pace);
    else
        ss_json_null(json, "synchronisations");
}

static void print_device_time(FILE *out, const ss_device_time *device)
{
    ss_table table = {.headings = "device time\t>mean\t>share"};
    for (int phase = 0; phase <= SS_PHASE_COUNT; phase++) {
        ss_time time = phase < SS_PHASE_COUNT ? device->phases[phase] : device->mean;
        if (time < 0)
            continue;
        ss_table_cell(&table, "%s", phase < SS_PHASE_COUNT ? ss_phase_name(phase) : "step");
        ss_table_cell(&table, "%s", ss_format_time((double)time).text);
        ss_table_cell(&table, "%s", ss_format_percent((double)time / (double)SS_MAX(device->mean, 1)).text);
    }
    fputc('\n', out);
    ss_table_print(&table, out);
}

void ss_print_pace(FILE *out, const ss_process *process, const ss_pace *pace, size_t top)
{
    if (pace->device.steps)
        print_device_time(out, &pace->device);
    if (!pace->waits.count)
        return;
    ss_table table = {.headings = ">per step\t>waiting\tsynchronises with the device"};
    for (size_t i = 0; i < SS_MIN(top, pace->waits.count); i++) {
        const ss_waiting_line *line = &pace->waits.items[i];
        const ss_frame *frame = ss_stack_user_frame(process, line->stack);
        ss_table_cell(&table, "%.4g", (double)line->count / (double)pace->steps_covered);
        ss_table_cell(&table, "%s", ss_format_time((double)line->total / (double)pace->steps_covered).text);
        if (frame)
            ss_table_cell(&table, "%s:%" PRIu32, ss_text(process, frame->file), frame->line);
        else
            ss_table_cell(&table, "(no Python line)");
    }
    fputc('\n', out);
    ss_table_print(&table, out);
}
