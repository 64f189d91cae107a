#include "model/rank_processes.h"

static bool comes_before(const ss_process *process, int rank, ss_role role)
{
    return process->role != SS_ROLE_AGENT && (process->rank != rank ? process->rank < rank : process->role < role);
}

ss_processes ss_rank_processes(const ss_trace *trace, int rank, ss_role role)
{
    ss_process *const *all = trace->processes.items;
    size_t first = ss_bisect(i, trace->processes.count, comes_before(all[i], rank, role));
    size_t count = ss_bisect(i, trace->processes.count, comes_before(all[i], rank, role + 1)) - first;
    return (ss_processes){count ? all + first : NULL, count};
}

size_t ss_processes_begun_by(ss_processes processes, ss_time time)
{
    return ss_bisect(i, processes.count, processes.items[i]->begin <= time);
}
