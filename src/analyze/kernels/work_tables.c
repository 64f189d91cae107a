/* Work by name and by who launched it; the launches; the copies. */
#include "analyze/kernels/kernels.h"

#include "base/wrapping.h"

static ss_time delay_of(const ss_launch *launch, const ss_work *first)
{
    return SS_MAX(0, first->begin - launch->end);
}

static void add_launch(ss_launch_figures *figures, const ss_launch *launch, const ss_work *first)
{
    ss_time call = launch->end - launch->begin;
    ss_spread_add(&figures->call, call);
    ss_spread_add(&figures->delay, delay_of(launch, first));
    figures->short_work += launch->device_time < call && call <= SS_SLOW_CALL_NS;
    figures->slow_calls += call > SS_SLOW_CALL_NS;
    figures->long_delays += delay_of(launch, first) > SS_LONG_DELAY_NS;
}

static bool add_copy(ss_kernel_table *copies, const ss_work *work)
{
    ss_time duration = work->end - work->begin;
    ss_kernel_row *row = ss_kernel_table_add(copies, (ss_kernel_key){work->name}, work->category, duration);
    if (!row || work->bytes < 0)
        return row;
    row->sized_count++;
    row->bytes = ss_wrapping_add(row->bytes, work->bytes);
    if (duration) {
        row->timed_bytes = ss_wrapping_add(row->timed_bytes, work->bytes);
        row->timed = ss_wrapping_add(row->timed, duration);
        row->best_rate = SS_MAX(row->best_rate, (double)work->bytes / (double)duration);
    }
    return true;
}

static bool add_to_groupings(ss_device_activity *activity, const ss_work *work, ss_kernels *kernels)
{
    static const ss_launch nobody;
    const ss_launch *launch = ss_work_launch(activity, work) ? ss_work_launch(activity, work) : &nobody;
    ss_op_key place = ss_op_keys_place(&activity->keys, launch->stack);
    const ss_kernel_key keys[SS_KERNEL_GROUPING_COUNT] = {
        [SS_KERNELS_BY_NAME] = {.name = work->name},
        [SS_KERNELS_BY_OPERATOR] = {.op = {.name = launch->operator_name}},
        [SS_KERNELS_BY_MODULE] = {.op = {.module = place.module}},
        [SS_KERNELS_BY_LINE] = {.op = {.file = place.file, .line = place.line}},
        [SS_KERNELS_BY_ANNOTATION] = {.name = launch->annotation},
    };
    for (int by = 0; by < SS_KERNEL_GROUPING_COUNT; by++) {
        if (by == SS_KERNELS_BY_NAME && ss_work_kind(work) == SS_WORK_COPY)
            continue;
        ss_kernel_row *row =
            ss_kernel_table_add(&kernels->tables[by], keys[by], work->category, work->end - work->begin);
        if (!row)
            return false;
        if (!ss_work_heads_launch(activity, work))
            continue;
        ss_spread_add(&row->delay, delay_of(launch, work));
        if (launch->to_launch != SS_UNKNOWN)
            ss_spread_add(&row->to_launch, launch->to_launch);
    }
    return true;
}

bool ss_add_work_tables(ss_device_activity *activity, const char *only, ss_kernels *kernels, ss_rank_kernels *rank)
{
    SS_VEC_EACH (const ss_work, work, &activity->work) {
        if (!work->chosen)
            continue;
        const ss_launch *headed = ss_work_heads_launch(activity, work);
        if (headed)
            add_launch(&rank->launches, headed, work);
        rank->launches.without_launch += work->launch == SS_NO_INDEX;
        if (ss_work_kind(work) == SS_WORK_COPY && !add_copy(&rank->copies, work))
            return false;
        bool wanted = !only || strstr(ss_names_text(&kernels->names, work->name), only);
        if (wanted && !add_to_groupings(activity, work, kernels))
            return false;
    }
    return true;
}
