#include "model/rank_processes.h"

static size_t count_before(const ss_trace *trace, int rank, ss_role role)
{
    size_t low = 0;
    for (size_t high = trace->processes.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const ss_process *process = trace->processes.items[middle];
        if (process->role != SS_ROLE_AGENT && (process->rank != rank ? process->rank < rank : process->role < role))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

ss_processes ss_rank_processes(const ss_trace *trace, int rank, ss_role role)
{
    size_t first = count_before(trace, rank, role);
    size_t count = count_before(trace, rank, role + 1) - first;
    return (ss_processes){count ? trace->processes.items + first : NULL, count};
}

size_t ss_processes_begun_by(ss_processes processes, ss_time time)
{
    size_t low = 0;
    for (size_t high = processes.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (processes.items[middle]->begin <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
