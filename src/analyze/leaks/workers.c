#include "analyze/leaks/workers.h"

#include "analyze/leaks/thresholds.h"
#include "base/wrapping.h"
#include "model/rank_processes.h"

#include <math.h>

static bool is_lasting(const ss_steps *steps, const ss_process *worker)
{
    size_t first = ss_steps_ended_before(steps, worker->begin);
    size_t end = ss_steps_ended_before(steps, worker->end);
    while (end < steps->count && steps->items[end].begin <= worker->end)
        end++;
    size_t lived = end - SS_MIN(first, end);
    return lived >= SS_FEWEST_STEPS && (double)lived >= LASTING_WORKER * (double)steps->count;
}

ss_time ss_longest_worker_life(const ss_trace *trace)
{
    ss_time longest = 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        const ss_process *process = trace->processes.items[i];
        if (process->role == SS_ROLE_WORKER)
            longest = SS_MAX(longest, ss_wrapping_less(process->end, process->begin));
    }
    return longest;
}

bool ss_find_lasting_workers(const ss_trace *trace, const ss_process *rank, ss_time longest_life,
                             ss_lasting_workers *out)
{
    *out = (ss_lasting_workers){0};
    const ss_steps *steps = ss_process_main_steps(rank);
    if (steps->count < SS_FEWEST_STEPS)
        return true;
    ss_processes workers = ss_rank_processes(trace, rank->rank, SS_ROLE_WORKER);
    size_t end = ss_processes_begun_by(workers, ss_vec_last(steps)->end);
    for (size_t i = ss_processes_begun_by(workers, ss_wrapping_less(steps->items->begin, longest_life)); i < end; i++) {
        if (!is_lasting(steps, workers.items[i]))
            continue;
        if (!ss_vec_push(&out->list, workers.items[i]))
            return false;
        out->with_batches += workers.items[i]->batches.count > 0;
    }
    return true;
}

/* A loader deals its batches to its workers in turn, and a step usually takes a whole number of them. */
static double batches_per_step(double workers, double measured)
{
    double dealt = round(measured * workers) / workers;
    return fabs(dealt - measured) <= LEAD_ALLOWANCE * measured ? dealt : measured;
}

bool ss_batches_by_step(const ss_lasting_workers *workers, const ss_process *rank, const ss_process *worker,
                        ss_steps *out)
{
    const ss_steps *steps = ss_process_main_steps(rank);
    const ss_steps *batches = &worker->batches;
    size_t first = ss_steps_ended_before(steps, worker->begin);
    size_t end = SS_MIN(ss_steps_ended_before(steps, ss_vec_last(batches)->end) + 1, steps->count);
    if (end <= first)
        return true;
    double made = (double)ss_steps_ended_before(batches, steps->items[end - 1].end);
    double pace = batches_per_step((double)workers->with_batches, made / (double)(end - first));
    for (size_t step = 0; step < steps->count; step++) {
        size_t batch = step < first ? 0 : (size_t)((double)(step - first) * pace + 1e-6);
        if (batch >= batches->count)
            break;
        if (!ss_vec_push(out, batches->items[batch]))
            return false;
    }
    return true;
}
