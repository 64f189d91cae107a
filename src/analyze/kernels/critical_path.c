/* The chain of host calls and device work that set a step's length.
 *
 * The walk starts where the step ends and keeps asking what the current thing waited for last. It only moves back in
 * time and names every instant on the way, so the parts add up to the step. */
#include "analyze/kernels/kernels.h"

/* Looking further back than this for work on another stream finds only coincidences. */
enum { MAX_CANDIDATES = 64 };

typedef struct walk {
    const ss_device_activity *activity;
    ss_critical_path *path;
    ss_time floor, now;
    size_t waits_left, operators_left; /* those not yet passed */
    bool out_of_memory;
} walk;

static void record(walk *w, ss_path_part part, ss_name name, ss_time time)
{
    w->path->parts[part] += time;
    if (name && time && !ss_kernel_table_add(&w->path->contributors, (ss_kernel_key){name}, part, time))
        w->out_of_memory = true;
}

/* Moves back to `time`, and returns how far that was. */
static ss_time retreat(walk *w, ss_time time)
{
    ss_time from = w->now;
    w->now = SS_MIN(from, SS_MAX(time, w->floor));
    return from - w->now;
}

static void retreat_on_host_as(walk *w, ss_time time, ss_name name)
{
    ss_time length = retreat(w, time);
    ss_time data = ss_activity_fetching(w->activity, w->now, w->now + length);
    record(w, SS_PATH_DATA, 0, data);
    record(w, SS_PATH_HOST, name, length - data);
}

static void retreat_on_host(walk *w, ss_time time)
{
    time = SS_MAX(time, w->floor);
    while (w->now > time && w->operators_left) {
        const ss_host_call *call = &w->activity->operators.items[w->operators_left - 1];
        if (call->begin < w->now) {
            retreat_on_host_as(w, SS_MAX(time, call->end), 0);
            retreat_on_host_as(w, SS_MAX(time, call->begin), call->name);
        }
        w->operators_left -= call->begin >= w->now;
    }
    retreat_on_host_as(w, time, 0);
}

/* Of the work that was launched by `issued`, the last to end within (after, until]. */
static const ss_work *last_ended(const ss_device_activity *activity, ss_time after, ss_time until, ss_time issued)
{
    const int32_t *order = activity->work_by_end.items;
    size_t ended = ss_bisect(i, activity->work_by_end.count, activity->work.items[order[i]].end <= until);
    for (size_t tried = 0; ended-- > 0 && tried < MAX_CANDIDATES; tried++) {
        const ss_work *work = &activity->work.items[order[ended]];
        if (work->end <= after)
            break;
        if (work->begin < until && (work->launch == SS_NO_INDEX || work->issued <= issued))
            return work;
    }
    return NULL;
}

/* Follows the host back to the latest wait that work held up. Returns that work, or NULL at the start of the step. */
static const ss_work *walk_host(walk *w)
{
    while (w->waits_left) {
        const ss_host_call *wait = &w->activity->waits.items[--w->waits_left].call;
        if (wait->end <= w->floor)
            break;
        const ss_work *work = wait->end <= w->now ? last_ended(w->activity, wait->begin, wait->end, wait->begin) : NULL;
        if (work) {
            retreat_on_host(w, work->end);
            return work;
        }
    }
    retreat_on_host(w, w->floor);
    return NULL;
}

static ss_path_part part_of(const ss_work *work)
{
    if (ss_work_kind(work) == SS_WORK_COMPUTE)
        return SS_PATH_COMPUTE;
    return ss_work_kind(work) == SS_WORK_COMM ? SS_PATH_COMM : SS_PATH_COPY;
}

static ss_path_part gap_part(ss_time gap, const ss_launch *launch, const ss_work *cause)
{
    if (!launch)
        return cause && gap < SS_KERNEL_GAP_NS ? SS_PATH_QUEUED : SS_PATH_UNKNOWN;
    return cause || gap > SS_LONG_DELAY_NS ? SS_PATH_QUEUED : SS_PATH_LAUNCH;
}

/* Passes the work and the gap before it. Returns the work that it waited for, or NULL if it waited for the host. */
static const ss_work *walk_device(walk *w, const ss_work *work)
{
    record(w, part_of(work), work->name, retreat(w, work->begin));
    const ss_launch *launch = ss_work_launch(w->activity, work);
    const ss_work *cause = work->previous == SS_NO_INDEX ? NULL : &w->activity->work.items[work->previous];
    /* A call that outlasts the start of its work, such as a blocking copy, had issued it from its start. */
    ss_time issued = !launch ? w->floor : launch->end <= work->begin ? launch->end : launch->begin;
    if (cause && launch && cause->end < issued)
        cause = NULL;
    ss_time ready = cause ? cause->end : issued;
    /* Traces rarely say which stream waited for which, so a late start is put down to what ended just before it. */
    if (work->begin - ready > SS_KERNEL_GAP_NS) {
        const ss_work *other = last_ended(w->activity, ready, work->begin, work->issued);
        cause = other ? other : cause;
    }
    ready = cause ? cause->end : launch ? launch->end : w->floor;
    record(w, gap_part(work->begin - ready, launch, cause), 0, retreat(w, ready));
    return cause;
}

bool ss_find_critical_path(const ss_device_activity *activity, ss_critical_path *path)
{
    ss_window window = activity->path_window;
    if (window.begin >= window.end)
        return true;
    /* While the device is still busy with earlier steps, the time is theirs. */
    bool is_whole_trace = activity->path_step == SS_UNKNOWN && window.begin <= activity->process->begin;
    ss_time earlier_end = window.begin;
    const ss_work *last = NULL;
    SS_VEC_EACH (const ss_work, work, &activity->work) {
        if (work->issued < window.begin && !is_whole_trace)
            earlier_end = SS_MAX(earlier_end, work->end);
        else if (work->issued < window.end && work->end >= (last ? last->end : window.end))
            last = work;
    }
    ss_time end = last ? last->end : window.end;
    walk w = {activity,
              path,
              earlier_end < end ? earlier_end : window.begin,
              end,
              activity->waits.count,
              activity->operators.count};
    *path = (ss_critical_path){.found = true, .step = activity->path_step, .total = end - w.floor};
    for (const ss_work *work = last; w.now > w.floor;)
        work = work ? walk_device(&w, work) : walk_host(&w);
    return !w.out_of_memory;
}
