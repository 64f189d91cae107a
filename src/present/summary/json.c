#include "present/summary/json.h"

#include "present/timing.h"

enum { TOP_OPERATORS = 10 };

static void write_finding(ss_json *json, const ss_finding *finding)
{
    ss_json_begin_object(json, NULL);
    ss_json_string(json, "kind", finding->kind);
    ss_json_int(json, "rank", finding->rank);
    ss_json_string(json, "message", finding->message);
    ss_json_string(json, "file", finding->file);
    ss_json_count(json, "line", finding->file ? (int64_t)finding->line : SS_UNKNOWN);
    ss_write_known_micros(json, "gain_us", finding->gain);
    if (finding->bytes_per_step >= 0)
        ss_json_int(json, "bytes_per_step", finding->bytes_per_step);
    ss_json_string(json, "evidence", finding->evidence);
    ss_json_string(json, "fix", finding->fix);
    ss_json_end_object(json);
}

static void write_peak(ss_json *json, const ss_peak *peak)
{
    if (peak->bytes < 0) {
        ss_json_null(json, "peak");
        return;
    }
    ss_json_begin_object(json, "peak");
    ss_json_int(json, "rank", peak->rank);
    ss_json_string(json, "device", ss_device_name(peak->device).text);
    ss_json_int(json, "bytes", peak->bytes);
    if (peak->has_owners) {
        ss_json_begin_object(json, "owners");
        for (int owner = 0; owner < SS_OWNER_COUNT; owner++)
            ss_json_int(json, ss_owner_name(owner), peak->owners.bytes[owner]);
        ss_json_end_object(json);
    } else {
        ss_json_null(json, "owners");
    }
    ss_json_end_object(json);
}

static void write_operators(ss_json *json, const ss_ops *ops)
{
    ss_json_begin_array(json, "top_ops");
    for (size_t i = 0; ops && i < SS_MIN(ops->rows.count, (size_t)TOP_OPERATORS); i++) {
        const ss_op_row *row = &ops->rows.items[i];
        ss_json_begin_object(json, NULL);
        ss_json_string(json, "name", ss_names_text(&ops->names, row->key.name));
        ss_json_int(json, "count", row->count);
        ss_json_micros(json, "self_us", row->self.time);
        ss_write_known_micros(json, "self_device_us", ops->has_device_time ? row->self.device_time : SS_UNKNOWN);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}

void ss_write_findings(ss_json *json, const ss_findings *findings)
{
    ss_json_begin_array(json, "findings");
    SS_VEC_EACH (const ss_finding, finding, &findings->list)
        write_finding(json, finding);
    ss_json_end_array(json);
}

void ss_write_summary(ss_json *json, const ss_summary *summary)
{
    ss_write_findings(json, &summary->findings);
    ss_json_begin_array(json, "ranks");
    SS_VEC_EACH (const ss_timing, timing, &summary->timings) {
        ss_json_begin_object(json, NULL);
        ss_write_timing(json, timing);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
    ss_json_double(json, "compiled_share", summary->compiled_share);
    write_peak(json, &summary->peak);
    write_operators(json, ss_results_steady_operators(&summary->results));
    size_t steps = ss_results_steps_within_limit(&summary->results);
    ss_json_count(json, "top_ops_steps", steps ? (int64_t)steps : SS_UNKNOWN);
    ss_json_begin_array(json, "unseen");
    for (size_t i = 0; i < summary->unknowns.count; i++)
        ss_json_string(json, NULL, summary->unknowns.items[i]);
    ss_json_end_array(json);
}
