#include "analyze/leaks/workers.h"

#include "analyze/leaks/trend.h"

#include <math.h>

/* A worker's lead over its rank comes and goes, and blurs its measured pace by up to this share. */
static const double LEAD_ALLOWANCE = 0.35;

static size_t count_ended(const ss_steps *steps, ss_time time)
{
    return ss_steps_ended_before(steps->items, steps->count, time);
}

bool ss_is_lasting_worker(const ss_process *rank, const ss_process *worker)
{
    if (worker->role != SS_ROLE_WORKER || worker->rank != rank->rank)
        return false;
    const ss_steps *steps = ss_process_main_steps(rank);
    size_t first = count_ended(steps, worker->begin);
    size_t end = count_ended(steps, worker->end);
    while (end < steps->count && steps->items[end].begin <= worker->end)
        end++;
    size_t lived = end - SS_MIN(first, end);
    return lived >= SS_FEWEST_STEPS && 3 * lived >= 2 * steps->count;
}

/* A loader deals its batches to its workers in turn, and a step usually takes a whole number of them. */
static double batches_per_step(const ss_trace *trace, const ss_process *rank, double measured)
{
    double workers = 0;
    for (size_t i = 0; i < trace->processes.count; i++)
        workers += trace->processes.items[i]->batches.count && ss_is_lasting_worker(rank, trace->processes.items[i]);
    double dealt = round(measured * workers) / workers;
    return fabs(dealt - measured) <= LEAD_ALLOWANCE * measured ? dealt : measured;
}

bool ss_batches_by_step(const ss_trace *trace, const ss_process *rank, const ss_process *worker, ss_steps *out)
{
    const ss_steps *steps = ss_process_main_steps(rank);
    const ss_steps *batches = &worker->batches;
    size_t first = count_ended(steps, worker->begin);
    size_t end = SS_MIN(count_ended(steps, ss_vec_last(batches)->end) + 1, steps->count);
    if (end <= first)
        return true;
    double made = (double)count_ended(batches, steps->items[end - 1].end);
    double pace = batches_per_step(trace, rank, made / (double)(end - first));
    for (size_t step = 0; step < steps->count; step++) {
        size_t batch = step < first ? 0 : (size_t)((double)(step - first) * pace + 1e-6);
        if (batch >= batches->count)
            break;
        if (!ss_vec_push(out, batches->items[batch]))
            return false;
    }
    return true;
}
