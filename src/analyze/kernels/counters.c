/* What CUPTI's range profiler counted, by kernel and operator.
 *
 * Its ranges have made-up times and no correlation. It makes one per launch, in order, so the n-th range is the n-th
 * launch's; when their numbers differ, no range gets an operator. */
#include "analyze/kernels/kernels.h"

#include "base/wrapping.h"

typedef struct counted_range {
    ss_name name;
    int64_t flops, bytes;
} counted_range;

typedef struct kernel_launch {
    ss_time begin;
    ss_name innermost, outermost;
} kernel_launch;

typedef struct pairing {
    ss_op_keys keys;
    ss_window window;
    ss_kernel_table *table;
    SS_VEC(counted_range) ranges;
    SS_VEC(kernel_launch) launches;
} pairing;

static bool see_begin(pairing *p, ss_cursor *cursor, const ss_range *range)
{
    if (range->detail && range->detail->counted)
        return ss_vec_push(&p->ranges, (counted_range){ss_op_keys_name(&p->keys, range->name), range->detail->flops,
                                                       range->detail->bytes});
    if (range->category != SS_CATEGORY_RUNTIME || !strstr(ss_text(p->keys.process, range->name), "LaunchKernel"))
        return true;
    size_t count;
    const ss_range *open = ss_cursor_open_ranges(cursor, range->thread, SS_DEEPEST_CALLS, &count);
    kernel_launch launch = {range->begin};
    for (size_t i = 0; i < count; i++) {
        if (open[i].category > SS_CATEGORY_BACKWARD_NODE)
            continue;
        launch.innermost = ss_op_keys_name(&p->keys, open[i].name);
        launch.outermost = launch.outermost ? launch.outermost : launch.innermost;
    }
    return ss_vec_push(&p->launches, launch);
}

static void add_known(int64_t *sum, int64_t value)
{
    *sum = value < 0 || *sum < 0 ? SS_UNKNOWN : ss_wrapping_add(*sum, value);
}

static bool add_rows(const pairing *p)
{
    bool paired = p->launches.count == p->ranges.count;
    for (size_t i = 0; i < p->ranges.count; i++) {
        const counted_range *range = &p->ranges.items[i];
        kernel_launch launch = paired ? p->launches.items[i] : (kernel_launch){INT64_MIN};
        if (!ss_window_holds(p->window, launch.begin))
            continue;
        ss_kernel_key key = {range->name, {.name = launch.innermost}, launch.outermost};
        /* FLOPs order the table, in place of a duration. */
        ss_kernel_row *row = ss_kernel_table_add(p->table, key, SS_CATEGORY_KERNEL, SS_MAX(range->flops, 0));
        if (!row)
            return false;
        add_known(&row->flops, range->flops);
        add_known(&row->dram_bytes, range->bytes);
    }
    return true;
}

static ss_reply see(void *state, ss_cursor *at, const ss_event *event)
{
    return ss_reply_if_fits(event->kind != SS_EVENT_BEGIN || see_begin(state, at, &event->range));
}

static ss_status finish(void *state, ss_cursor *at, ss_error *err)
{
    (void)at;
    pairing *p = state;
    bool fits = add_rows(p);
    ss_vec_release(&p->ranges);
    ss_vec_release(&p->launches);
    SS_TRY(ss_op_keys_release(&p->keys, err));
    return fits ? SS_OK : ss_fail_nomem(err);
}

void ss_counters_subscribe(ss_event_scan *scan, ss_window window, ss_kernels *kernels)
{
    pairing start = {{scan->process, &kernels->names}, window, &kernels->counters};
    ss_subscribe(scan, (ss_subscriber){SS_WANT_RANGES | SS_WANT_DETAILS | SS_SKIP_PYTHON, see, finish}, &start,
                 sizeof start);
}
