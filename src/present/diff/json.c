#include "present/diff/output.h"

#include <math.h>

static const double MICROSECOND = 1000;

static void write_side(ss_json *json, const char *key, const ss_diff_side *side)
{
    bool has_memory = !isnan(side->peak_bytes);
    ss_json_begin_object(json, key);
    ss_json_string(json, "path", side->trace->path);
    ss_json_bool(json, "complete", ss_trace_is_complete(side->trace));
    ss_json_int(json, "ranks", (int64_t)side->ranks);
    ss_json_count(json, "first_step", side->steps ? (int64_t)side->first_step : SS_UNKNOWN);
    ss_json_int(json, "steps", (int64_t)side->steps);
    ss_json_double(json, "median_us", side->median / MICROSECOND);
    ss_json_double(json, "mean_us", side->mean / MICROSECOND);
    ss_json_double(json, "samples_per_s", side->samples_per_second);
    ss_json_count(json, "rank", has_memory ? side->rank : SS_UNKNOWN);
    ss_json_string(json, "device", has_memory ? ss_device_name(side->device).text : NULL);
    ss_json_double(json, "peak_bytes", side->peak_bytes);
    ss_json_double(json, "after_step_bytes", side->after_bytes);
    ss_json_end_object(json);
}

static void write_measure(ss_json *json, const ss_diff_table *table, const ss_diff_row *row, ss_diff_measure measure)
{
    static const char *const keys[SS_DIFF_MEASURE_COUNT] = {"count",     "self_us",    "total_us",        "device_us",
                                                            "net_bytes", "peak_bytes", "after_step_bytes"};
    if (!table->has[measure]) {
        ss_json_null(json, keys[measure]);
        return;
    }
    double unit = measure >= SS_DIFF_SELF_TIME && measure <= SS_DIFF_DEVICE_TIME ? MICROSECOND : 1;
    ss_json_begin_object(json, keys[measure]);
    ss_json_double(json, "a", row->values[measure][SS_DIFF_A] / unit);
    ss_json_double(json, "b", row->values[measure][SS_DIFF_B] / unit);
    ss_json_double(json, "change", ss_diff_change(row, measure) / unit);
    ss_json_end_object(json);
}

static void write_table(ss_json *json, const ss_diff *diff, ss_diff_grouping grouping)
{
    static const char *const keys[SS_DIFF_GROUPING_COUNT] = {"phases", "ops", "modules", "lines", "owners"};
    const ss_diff_table *table = &diff->tables[grouping];
    ss_json_begin_array(json, keys[grouping]);
    SS_VEC_EACH (const ss_diff_row, row, &table->rows) {
        ss_json_begin_object(json, NULL);
        ss_json_string(json, grouping == SS_DIFF_LINES ? "file" : "name", row->name);
        if (grouping == SS_DIFF_LINES) {
            ss_json_count(json, "line", row->name ? (int64_t)row->line : SS_UNKNOWN);
            ss_json_count(json, "moved_from", row->moved_from ? (int64_t)row->moved_from : SS_UNKNOWN);
        }
        for (int measure = 0; measure < SS_DIFF_MEASURE_COUNT; measure++)
            write_measure(json, table, row, measure);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

void ss_write_diff(ss_json *json, const ss_diff *diff)
{
    static const char *const verdicts[] = {
        [SS_DIFF_UNDECIDED] = NULL, [SS_DIFF_SAME] = "same", [SS_DIFF_SLOWER] = "slower", [SS_DIFF_FASTER] = "faster"};
    write_side(json, "a", &diff->sides[SS_DIFF_A]);
    write_side(json, "b", &diff->sides[SS_DIFF_B]);
    ss_json_bool(json, "per_step", diff->per_step);
    ss_json_string(json, "verdict", verdicts[diff->verdict]);
    for (int grouping = 0; grouping < SS_DIFF_GROUPING_COUNT; grouping++)
        write_table(json, diff, grouping);
    ss_json_begin_array(json, "caveats");
    for (size_t i = 0; i < diff->caveats.count; i++)
        ss_json_string(json, NULL, diff->caveats.items[i]);
    ss_json_end_array(json);
}
