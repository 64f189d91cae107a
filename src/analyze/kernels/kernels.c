#include "analyze/kernels/kernels.h"

#include <inttypes.h>

typedef struct process_part {
    ss_kernels_analysis *analysis;
    ss_device_activity activity;
} process_part;

static bool add_activity(ss_kernels_analysis *a, ss_device_activity *activity, ss_rank_kernels *rank)
{
    return ss_add_breakdown(activity, rank) && ss_add_idle_causes(activity, rank) && ss_add_streams(activity, rank) &&
           ss_add_work_tables(activity, a->options.kernel, a->kernels, rank) &&
           ss_add_sequences(activity, &a->sequence_index, a->kernels) &&
           ss_gather_collectives(activity, (size_t)(rank - a->kernels->ranks.items), &a->collectives) &&
           (rank->path.found || ss_find_critical_path(activity, &rank->path));
}

static ss_status add_process(void *state, ss_cursor *at, ss_error *err)
{
    (void)at;
    process_part *part = state;
    bool fits = !part->activity.is_loaded ||
                add_activity(part->analysis, &part->activity, ss_vec_last(&part->analysis->kernels->ranks));
    SS_TRY(ss_device_activity_release(&part->activity, err));
    return fits ? SS_OK : ss_fail_nomem(err);
}

void ss_kernels_subscribe(ss_event_scan *scan, ss_kernels_analysis *analysis)
{
    ss_kernels *kernels = analysis->kernels;
    const ss_process *process = scan->process;
    if (process->role == SS_ROLE_AGENT)
        return;
    bool same_rank = kernels->ranks.count && ss_vec_last(&kernels->ranks)->rank == process->rank;
    scan->out_of_memory |= !same_rank && !ss_vec_push(&kernels->ranks, (ss_rank_kernels){.rank = process->rank});
    ss_window window = ss_step_range_window(analysis->trace, process, analysis->options.steps);
    if (process->has & SS_HAS_COUNTERS)
        ss_counters_subscribe(scan, window, kernels);
    if (!(process->has & (SS_HAS_COUNTERS | SS_HAS_KERNELS)))
        ss_unclassified_subscribe(scan, window, kernels);
    if (!(process->has & SS_HAS_KERNELS))
        return;
    process_part *part =
        ss_subscribe(scan, (ss_subscriber){.on_end = add_process}, &(process_part){analysis}, sizeof *part);
    if (part)
        ss_device_activity_subscribe(scan, window, &analysis->options, &kernels->names, &part->activity);
}

static int compare_streams(const void *left, const void *right)
{
    const ss_stream_use *a = left;
    const ss_stream_use *b = right;
    return a->busy != b->busy ? SS_COMPARE(b->busy, a->busy) : SS_COMPARE(a->id, b->id);
}

static int compare_sequences(const void *left, const void *right)
{
    const ss_sequence *a = left;
    const ss_sequence *b = right;
    return a->count != b->count ? SS_COMPARE(b->count, a->count) : SS_COMPARE(b->device_time, a->device_time);
}

static void put_in_order(ss_kernels *kernels)
{
    for (int by = 0; by < SS_KERNEL_GROUPING_COUNT; by++)
        ss_kernel_table_sort(&kernels->tables[by], &kernels->names);
    ss_vec_sort(&kernels->sequences, compare_sequences);
    ss_kernel_table_sort(&kernels->counters, &kernels->names);
    ss_kernel_table_sort(&kernels->unclassified, &kernels->names);
    SS_VEC_EACH (ss_rank_kernels, rank, &kernels->ranks) {
        kernels->work_count += rank->work_count;
        ss_vec_sort(&rank->streams, compare_streams);
        ss_kernel_table_sort(&rank->waits, &kernels->names);
        ss_kernel_table_sort(&rank->copies, &kernels->names);
        ss_kernel_table_sort(&rank->path.contributors, &kernels->names);
    }
}

ss_status ss_kernels_finish(ss_kernels_analysis *analysis, ss_status status, ss_error *err)
{
    ss_kernels *kernels = analysis->kernels;
    const ss_kernels_options *options = &analysis->options;
    if (status == SS_OK) {
        ss_match_collectives(&analysis->collectives, kernels);
        put_in_order(kernels);
    }
    ss_names_release(&analysis->sequence_index);
    ss_vec_release(&analysis->collectives);
    bool has_path = false;
    SS_VEC_EACH (const ss_rank_kernels, rank, &kernels->ranks)
        has_path |= rank->path.found;
    if (status != SS_OK || !options->path_of || !kernels->work_count || has_path)
        return status;
    return ss_fail(err, SS_ERR_NO_DATA, "%s has no range number %" PRId64 " with '%s' in its name",
                   analysis->trace->path, options->path_instance, options->path_of);
}
