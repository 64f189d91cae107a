#include "analyze/op_table.h"

static int64_t measure(const ss_op_row *row, ss_ops_order order)
{
    const int64_t measures[SS_OPS_ORDER_COUNT] = {
        [SS_OPS_BY_SELF] = row->self.time,
        [SS_OPS_BY_TOTAL] = row->total.time,
        [SS_OPS_BY_COUNT] = row->count,
        [SS_OPS_BY_SELF_DEVICE] = row->self.device_time,
        [SS_OPS_BY_DEVICE] = row->total.device_time,
        [SS_OPS_BY_SELF_MEMORY] = ss_wrapping_add(row->self.cpu_bytes, row->self.device_bytes),
        [SS_OPS_BY_MEMORY] = ss_wrapping_add(row->total.cpu_bytes, row->total.device_bytes)};
    return measures[order];
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const ss_op_row *a = left;
    const ss_op_row *b = right;
    const ss_ops *ops = context;
    int result = SS_COMPARE(measure(b, ops->order), measure(a, ops->order));
    if (!result)
        result = strcmp(ss_names_text(&ops->names, a->key.name), ss_names_text(&ops->names, b->key.name));
    return result ? result : memcmp(&a->key, &b->key, sizeof a->key);
}

static ss_status check_data(const ss_trace *trace, const ss_ops_options *options, bool takes_totals, ss_error *err)
{
    unsigned has = ss_trace_has(trace);
    if (has & SS_HAS_SAMPLED_OPERATORS)
        has |= SS_HAS_OPERATORS;
    if (!(has & SS_HAS_OPERATORS) && trace->processes.count && trace->processes.items[0]->operator_totals.count)
        return takes_totals ? SS_OK
                            : ss_fail(err, SS_ERR_NO_DATA,
                                      "%s has only each operator's totals; more needs trace_view.json", trace->path);
    const char *why_not = trace->processes.count ? ss_process_property(trace->processes.items[0], "operators") : NULL;
    if (!(has & SS_HAS_OPERATORS) && why_not)
        return ss_fail(err, SS_ERR_NO_DATA, "%s has no operators: %s", trace->path, why_not);
    const char *missing = NULL;
    if (!(has & SS_HAS_OPERATORS) && has & SS_HAS_KERNELS)
        missing = "operators, only kernels; stepscope kernels lists those";
    else if (!(has & SS_HAS_OPERATORS))
        missing = "operators; record with stepscope run, or give torch.profiler ProfilerActivity.CPU";
    else if ((options->by & SS_BY_SHAPE || options->flops) && !(has & SS_HAS_SHAPES))
        missing = "shapes; record with stepscope run --level full, or give torch.profiler record_shapes=True";
    else if (options->by & SS_BY_PLACE && !(has & SS_HAS_STACKS))
        missing = "stacks; record with stepscope run, or give torch.profiler with_stack=True";
    else if (options->memory && !(has & SS_HAS_MEMORY))
        missing = "allocations; record with stepscope run, or give torch.profiler profile_memory=True";
    else if ((options->order == SS_OPS_BY_DEVICE || options->order == SS_OPS_BY_SELF_DEVICE) && !(has & SS_HAS_KERNELS))
        missing = "kernels to sort by; give torch.profiler ProfilerActivity.CUDA";
    if (missing)
        return ss_fail(err, SS_ERR_NO_DATA, "%s has no %s", trace->path, missing);
    return ss_step_range_check(trace, options->steps, err);
}

/* A call that was folded into its parent leaves its children to that. Parents come first, so theirs are settled. */
static void skip_folded_parents(ss_ops *ops)
{
    SS_VEC_EACH (ss_op_row, row, &ops->rows) {
        const ss_op_row *parent = row->call.parent ? &ops->rows.items[row->call.parent - 1] : NULL;
        if (parent && !parent->count)
            row->call.parent = parent->call.parent;
    }
}

ss_status ss_ops_start(const ss_trace *trace, const ss_ops_options *options, ss_ops *out, ss_error *err)
{
    *out = (ss_ops){.has_device_time = ss_trace_has(trace) & SS_HAS_KERNELS,
                    .has_memory = options->memory,
                    .has_flops = options->flops,
                    .by = options->by ? options->by : SS_BY_NAME,
                    .order = options->order,
                    .takes_totals =
                        options->by <= SS_BY_NAME && !options->steps.chosen && !options->memory && !options->flops};
    return check_data(trace, options, out->takes_totals, err);
}

void ss_ops_finish(ss_ops *ops)
{
    static const ss_op_cost nothing;
    ss_names_release(&ops->row_keys);
    skip_folded_parents(ops);
    size_t kept = 0;
    SS_VEC_EACH (ss_op_row, row, &ops->rows) {
        ss_op_cost_add(&ops->self, row->self);
        if (row->count || memcmp(&row->self, &nothing, sizeof nothing) != 0) /* else it was only ever folded away */
            ops->rows.items[kept++] = *row;
    }
    ops->rows.count = kept;
    if (kept && !(ops->by & SS_BY_CALL))
        qsort_r(ops->rows.items, kept, sizeof *ops->rows.items, compare_rows, ops);
}

void ss_ops_release(ss_ops *ops)
{
    ss_vec_release(&ops->rows);
    ss_names_release(&ops->names);
    ss_names_release(&ops->row_keys);
}
