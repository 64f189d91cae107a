#include "analyze/kernels/figures.h"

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
