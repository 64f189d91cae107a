#include "analyze/window.h"

#include "model/rank_processes.h"

#include <string.h>

size_t ss_step_range_resolve(int64_t index, size_t count)
{
    int64_t from_start = index < 0 ? index + (int64_t)count : index;
    return from_start < 0 ? 0 : SS_MIN((size_t)from_start, count);
}

static size_t count_all_steps(const ss_process *process)
{
    return process->cycle.steps_before + ss_process_main_steps(process)->count + process->cycle.steps_after;
}

static size_t own_index(const ss_process *process, int64_t index)
{
    size_t place = SS_MAX(ss_step_range_resolve(index, count_all_steps(process)), process->cycle.steps_before);
    return SS_MIN(place - process->cycle.steps_before, ss_process_main_steps(process)->count);
}

void ss_step_range_pick(ss_step_range range, const ss_process *process, size_t *first, size_t *end)
{
    *first = own_index(process, range.first);
    *end = SS_MAX(*first, own_index(process, range.end));
}

static ss_window window_of(const ss_process *process, ss_step_range range)
{
    const ss_steps *steps = ss_process_main_steps(process);
    size_t first;
    size_t end;
    ss_step_range_pick(range, process, &first, &end);
    return first < end ? (ss_window){steps->items[first].begin, steps->items[end - 1].end} : (ss_window){0};
}

/* A rank that was restarted has several processes; a worker follows the last one that began before it. */
static const ss_process *process_with_steps(const ss_trace *trace, const ss_process *process)
{
    if (process->role != SS_ROLE_WORKER)
        return process;
    ss_processes own = ss_rank_processes(trace, process->rank, SS_ROLE_RANK);
    size_t begun = ss_processes_begun_by(own, process->begin);
    for (size_t i = 0; i < own.count; i++) {
        const ss_process *other = own.items[i < begun ? begun - 1 - i : i];
        if (ss_process_main_steps(other)->count)
            return other;
    }
    return process;
}

/* One that was never closed lasts to the end of the record. */
static ss_window named_window(const ss_process *process, const char *name)
{
    ss_window window = {0};
    SS_VEC_EACH (const ss_note, note, &process->notes) {
        if (strcmp(note->topic, "window") != 0 || strcmp(note->text, name) != 0)
            continue;
        if (window.end)
            window.end = note->time;
        else
            window = (ss_window){note->time, INT64_MAX};
    }
    return window;
}

static ss_status check_named_window(const ss_trace *trace, const char *name, ss_error *err)
{
    for (size_t i = 0; i < trace->processes.count; i++)
        if (named_window(trace->processes.items[i], name).end)
            return SS_OK;
    return ss_fail(err, SS_ERR_NO_DATA, "%s has no window named %s", trace->path, name);
}

ss_window ss_step_range_window(const ss_trace *trace, const ss_process *process, ss_step_range range)
{
    if (!range.chosen)
        return (ss_window){INT64_MIN, INT64_MAX};
    if (range.window)
        return named_window(process, range.window);
    return window_of(process_with_steps(trace, process), range);
}

ss_status ss_step_range_check(const ss_trace *trace, ss_step_range range, ss_error *err)
{
    if (!range.chosen)
        return SS_OK;
    if (range.window)
        return check_named_window(trace, range.window, err);
    size_t most = 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        const ss_process *process = trace->processes.items[i];
        size_t count = process->role == SS_ROLE_RANK ? count_all_steps(process) : 0;
        if (ss_step_range_resolve(range.first, count) < ss_step_range_resolve(range.end, count))
            return SS_OK;
        most = SS_MAX(most, count);
    }
    if (!most)
        return ss_fail(err, SS_ERR_NO_DATA, "%s has no steps to choose from", trace->path);
    return ss_fail(err, SS_ERR_NO_DATA, "%s has none of the chosen steps; its steps are 0 to %zu", trace->path,
                   most - 1);
}
