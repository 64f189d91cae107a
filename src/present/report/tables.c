#include "present/kernels/output.h"
#include "present/kernels/short_name.h"
#include "present/op_key.h"
#include "present/report/sections.h"

enum { MOST_ROWS = 500, MOST_KERNELS = 300, MOST_WAITS = 5 };

static ss_status write_ops(ss_json *json, const char *key, ss_trace *trace, unsigned by, ss_error *err)
{
    ss_ops_options options = {.by = by,
                              .order = ss_trace_has(trace) & SS_HAS_KERNELS ? SS_OPS_BY_SELF_DEVICE : SS_OPS_BY_SELF};
    ss_ops ops;
    ss_status status = ss_ops_analyze(trace, &options, &ops, err);
    ss_json_begin_object(json, key);
    ss_json_string(json, "missing", status == SS_OK ? NULL : err->message);
    ss_json_int(json, "count", (int64_t)ops.rows.count);
    ss_json_begin_array(json, "rows");
    for (size_t i = 0; status == SS_OK && i < SS_MIN(ops.rows.count, (size_t)MOST_ROWS); i++)
        ss_write_op_row(json, &ops, by, &ops.rows.items[i]);
    ss_json_end_array(json);
    ss_json_end_object(json);
    ss_ops_release(&ops);
    return status == SS_ERR_NO_DATA ? SS_OK : status;
}

/* Leaves what the page shows: each rank's totals and longest waits, and the costliest kernels. */
static void trim_kernels(ss_kernels *kernels)
{
    SS_VEC_EACH (ss_rank_kernels, rank, &kernels->ranks) {
        rank->steps.count = rank->streams.count = 0;
        rank->waits.rows.count = SS_MIN(rank->waits.rows.count, (size_t)MOST_WAITS);
        rank->copies.rows.count = rank->path.contributors.rows.count = 0;
    }
    for (int grouping = 0; grouping < SS_KERNEL_GROUPING_COUNT; grouping++) {
        size_t most = grouping == SS_KERNELS_BY_NAME ? MOST_KERNELS : 0;
        kernels->tables[grouping].rows.count = SS_MIN(kernels->tables[grouping].rows.count, most);
    }
    kernels->sequences.count = kernels->counters.rows.count = 0;
}

static ss_status write_kernels(ss_json *json, ss_trace *trace, ss_error *err)
{
    ss_kernels kernels = {0};
    ss_status status = SS_OK;
    if (ss_trace_has(trace) & SS_HAS_KERNELS)
        status = ss_kernels_analyze(trace, &(ss_kernels_options){0}, &kernels, err);
    if (status == SS_OK) {
        const ss_kernel_table *by_name = &kernels.tables[SS_KERNELS_BY_NAME];
        ss_json_begin_object(json, "kernels");
        ss_json_int(json, "count", (int64_t)by_name->rows.count);
        trim_kernels(&kernels);
        ss_write_kernels(json, &kernels);
        ss_json_begin_array(json, "short_names");
        SS_VEC_EACH (const ss_kernel_row, row, &by_name->rows)
            ss_json_string(json, NULL, ss_shorten_kernel_name(ss_names_text(&kernels.names, row->key.name)).text);
        ss_json_end_array(json);
        ss_json_end_object(json);
    }
    ss_kernels_release(&kernels);
    return status;
}

ss_status ss_report_tables(ss_json *json, ss_trace *trace, ss_error *err)
{
    SS_TRY(write_ops(json, "operators", trace, SS_BY_NAME, err));
    SS_TRY(write_ops(json, "modules", trace, SS_BY_MODULE, err));
    SS_TRY(write_ops(json, "lines", trace, SS_BY_LINE, err));
    return write_kernels(json, trace, err);
}
