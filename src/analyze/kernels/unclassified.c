/* Events on a device's streams that the trace does not call kernels, copies or fills, such as all of MTIA's. Some are
 * work and some are waiting, so they are listed by name and are in no total. */
#include "analyze/kernels/kernels.h"

#include "base/wrapping.h"

typedef struct listing {
    ss_op_keys keys;
    ss_window window;
    ss_kernel_table *table;
} listing;

static bool has_streams(const ss_process *process)
{
    SS_VEC_EACH (const ss_thread, thread, &process->threads)
        if (thread->is_stream)
            return true;
    return false;
}

static ss_reply see(void *state, ss_cursor *at, const ss_event *event)
{
    (void)at;
    listing *self = state;
    const ss_range *range = &event->range;
    if (event->kind != SS_EVENT_END || range->category != SS_CATEGORY_OTHER ||
        !self->keys.process->threads.items[range->thread].is_stream || !ss_window_holds(self->window, range->begin))
        return SS_REPLY_MORE;
    ss_kernel_key key = {ss_op_keys_name(&self->keys, range->name)};
    return ss_reply_if_fits(
        ss_kernel_table_add(self->table, key, range->category, ss_wrapping_less(event->time, range->begin)));
}

static ss_status finish(void *state, ss_cursor *at, ss_error *err)
{
    (void)at;
    return ss_op_keys_release(&((listing *)state)->keys, err);
}

void ss_unclassified_subscribe(ss_event_scan *scan, ss_window window, ss_kernels *kernels)
{
    listing start = {{scan->process, &kernels->names}, window, &kernels->unclassified};
    if (has_streams(scan->process))
        ss_subscribe(scan, (ss_subscriber){SS_WANT_RANGES | SS_SKIP_HOST | SS_SKIP_PYTHON, see, finish}, &start,
                     sizeof start);
}
