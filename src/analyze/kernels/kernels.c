#include "analyze/kernels/parts.h"

#include <inttypes.h>

typedef struct analysis {
    ss_trace *trace;
    const ss_kernels_options *options;
    ss_kernels *kernels;
    ss_names sequence_index;
    ss_collective_kernels collectives;
    bool has_path;
} analysis;

static bool add_activity(analysis *a, ss_device_activity *activity, ss_rank_kernels *rank)
{
    return ss_add_breakdown(activity, rank) && ss_add_idle_causes(activity, rank) && ss_add_streams(activity, rank) &&
           ss_add_work_tables(activity, a->options->kernel, a->kernels, rank) &&
           ss_add_sequences(activity, &a->sequence_index, a->kernels) &&
           ss_gather_collectives(activity, (size_t)(rank - a->kernels->ranks.items), &a->collectives) &&
           (rank->path.found || ss_find_critical_path(activity, &rank->path));
}

static ss_status add_process(analysis *a, ss_process *process, ss_error *err)
{
    ss_kernels *kernels = a->kernels;
    bool same_rank = kernels->ranks.count && ss_vec_last(&kernels->ranks)->rank == process->rank;
    if (!same_rank && !ss_vec_push(&kernels->ranks, (ss_rank_kernels){.rank = process->rank}))
        return ss_fail_nomem(err);
    ss_window window = ss_step_range_window(a->trace, process, a->options->steps);
    if (process->has & SS_HAS_COUNTERS)
        SS_TRY(ss_add_counters(process, window, kernels, err));
    if (!(process->has & SS_HAS_KERNELS))
        return process->has & SS_HAS_COUNTERS ? SS_OK : ss_add_unclassified(process, window, kernels, err);
    ss_device_activity activity;
    ss_status status = ss_device_activity_load(process, window, a->options, &kernels->names, &activity, err);
    if (status == SS_OK && !add_activity(a, &activity, ss_vec_last(&kernels->ranks)))
        status = ss_fail_nomem(err);
    a->has_path |= ss_vec_last(&kernels->ranks)->path.found;
    ss_status released = ss_device_activity_release(&activity, err);
    return released == SS_OK ? status : released;
}

static int compare_streams(const void *left, const void *right)
{
    const ss_stream_use *a = left;
    const ss_stream_use *b = right;
    return a->busy != b->busy ? SS_COMPARE(b->busy, a->busy) : SS_COMPARE(a->id, b->id);
}

static void put_in_order(ss_kernels *kernels)
{
    for (int by = 0; by < SS_KERNEL_GROUPING_COUNT; by++)
        ss_kernel_table_sort(&kernels->tables[by], &kernels->names);
    ss_sort_sequences(kernels);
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

ss_status ss_kernels_analyze(ss_trace *trace, const ss_kernels_options *options, ss_kernels *out, ss_error *err)
{
    *out = (ss_kernels){0};
    analysis a = {trace, options, out};
    ss_status status = ss_step_range_check(trace, options->steps, err);
    for (size_t i = 0; status == SS_OK && i < trace->processes.count; i++)
        if (trace->processes.items[i]->role != SS_ROLE_AGENT)
            status = add_process(&a, trace->processes.items[i], err);
    if (status == SS_OK) {
        ss_match_collectives(&a.collectives, out);
        put_in_order(out);
    }
    if (status == SS_OK && options->path_of && out->work_count && !a.has_path)
        status = ss_fail(err, SS_ERR_NO_DATA, "%s has no range number %" PRId64 " with '%s' in its name", trace->path,
                         options->path_instance, options->path_of);
    ss_names_release(&a.sequence_index);
    ss_vec_release(&a.collectives);
    return status;
}

void ss_kernels_release(ss_kernels *kernels)
{
    SS_VEC_EACH (ss_rank_kernels, rank, &kernels->ranks) {
        ss_vec_release(&rank->steps);
        ss_vec_release(&rank->streams);
        ss_kernel_table_release(&rank->waits);
        ss_kernel_table_release(&rank->copies);
        ss_kernel_table_release(&rank->path.contributors);
    }
    ss_vec_release(&kernels->ranks);
    for (int by = 0; by < SS_KERNEL_GROUPING_COUNT; by++)
        ss_kernel_table_release(&kernels->tables[by]);
    ss_vec_release(&kernels->sequences);
    ss_kernel_table_release(&kernels->counters);
    ss_kernel_table_release(&kernels->unclassified);
    ss_arena_release(&kernels->arena);
    ss_names_release(&kernels->names);
}

const char *ss_idle_cause_name(ss_idle_cause cause)
{
    static const char *const names[SS_IDLE_CAUSE_COUNT] = {"launch", "sync", "data", "host", "queued", "unknown"};
    return names[cause];
}

const char *ss_path_part_name(ss_path_part part)
{
    static const char *const names[SS_PATH_PART_COUNT] = {"host",    "data",          "launch", "queued",
                                                          "compute", "communication", "copy",   "unknown"};
    return names[part];
}
