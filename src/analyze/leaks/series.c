#include "analyze/leaks/series.h"

#include "model/scan.h"
#include "model/stack.h"

/* Far above any real total, and low enough that sums over a damaged record cannot overflow. */
static const int64_t LARGEST_TOTAL = (int64_t)1 << 46;

static ss_site_series *find_site(ss_memory_series *series, ss_stack stack, ss_device device)
{
    return ss_vec_keyed(&series->sites, &series->index, ss_map_key(stack, device), (ss_site_series){stack, device});
}

static ss_live_total latest(const ss_live_totals *levels)
{
    return levels->count ? *ss_vec_last(levels) : (ss_live_total){0};
}

static int64_t plausible(int64_t total)
{
    return SS_MAX(SS_MIN(total, LARGEST_TOTAL), 0);
}

/* A later level in the same step replaces an earlier one. */
static bool set_level(ss_site_series *site, ss_live_total level)
{
    level = (ss_live_total){level.step, plausible(level.bytes), plausible(level.blocks)};
    if (site->levels.count && ss_vec_last(&site->levels)->step >= level.step)
        site->levels.count--;
    ss_live_total before = latest(&site->levels);
    return (before.bytes == level.bytes && before.blocks == level.blocks) || ss_vec_push(&site->levels, level);
}

static int64_t advance(const ss_memory_series *series, int64_t step, ss_time time)
{
    while (step < series->step_count && series->steps[step].end < time)
        step++;
    return step;
}

static ss_status read_step_log(const ss_process *process, ss_memory_series *series, ss_error *err)
{
    int64_t step = 0;
    SS_VEC_EACH (const ss_site_total, total, &process->site_totals) {
        step = advance(series, step, total->time);
        ss_site_series *site = find_site(series, total->stack, total->device);
        ss_live_total level = {step, plausible(total->bytes), plausible(total->blocks)};
        if (!site || (step < series->step_count && !set_level(site, level)))
            return ss_fail_nomem(err);
        if (step == series->step_count && level.bytes > site->afterwards.bytes)
            site->afterwards = level;
    }
    return SS_OK;
}

static bool count_block(const ss_process *process, ss_memory_series *series, int64_t step, const ss_block *block,
                        int64_t sign)
{
    ss_site_series *site = find_site(series, ss_stack_without_label(process, block->stack), block->device);
    if (!site)
        return false;
    ss_live_total now = latest(&site->levels);
    return set_level(site, (ss_live_total){step, now.bytes + sign * plausible(block->bytes), now.blocks + sign});
}

typedef struct block_counter {
    const ss_process *process;
    ss_memory_series *series;
    int64_t step, last_active;
} block_counter;

static ss_reply see(void *state, ss_cursor *at, const ss_event *event)
{
    (void)at;
    block_counter *self = state;
    bool allocates = event->kind == SS_EVENT_ALLOC;
    if (!ss_is_alloc_or_free(event) || event->block.origin == SS_ORIGIN_SEGMENT)
        return SS_REPLY_MORE;
    self->step = advance(self->series, self->step, event->time);
    self->last_active = allocates ? self->step : self->last_active;
    if (self->step == self->series->step_count)
        return SS_REPLY_ENOUGH;
    return ss_reply_if_fits(count_block(self->process, self->series, self->step, &event->block, allocates ? 1 : -1));
}

static ss_status read_events(ss_process *process, ss_memory_series *series, ss_error *err)
{
    block_counter counter = {process, series};
    if (process->has & SS_HAS_MEMORY)
        SS_TRY(ss_event_scan_alone(process, (ss_subscriber){SS_WANT_MEMORY, see}, &counter, err));
    if (process->role != SS_ROLE_WORKER)
        return SS_OK;
    /* A worker runs out of batches before its rank does, so the steps after its last allocation say nothing. */
    series->step_count = SS_MIN(series->step_count, counter.last_active);
    SS_VEC_EACH (ss_site_series, site, &series->sites)
        while (site->levels.count && ss_vec_last(&site->levels)->step >= series->step_count)
            site->levels.count--;
    return SS_OK;
}

ss_status ss_memory_series_build(ss_process *process, const ss_step *steps, size_t count, ss_memory_series *out,
                                 ss_error *err)
{
    *out = (ss_memory_series){.steps = steps, .step_count = (int64_t)count};
    if (process->site_totals.count && (process->role != SS_ROLE_WORKER || process->batches.count))
        return read_step_log(process, out, err);
    return process->source ? read_events(process, out, err) : SS_OK;
}

void ss_memory_series_release(ss_memory_series *series)
{
    SS_VEC_EACH (ss_site_series, site, &series->sites)
        ss_vec_release(&site->levels);
    ss_vec_release(&series->sites);
    ss_map_release(&series->index);
}

int64_t ss_memory_series_step_at(const ss_memory_series *series, ss_time time)
{
    return (int64_t)ss_bisect(i, (size_t)series->step_count, series->steps[i].end < time);
}

ss_live_total ss_live_totals_at(const ss_live_totals *levels, int64_t step)
{
    size_t count = ss_bisect(i, levels->count, levels->items[i].step <= step);
    return count ? levels->items[count - 1] : (ss_live_total){0};
}

bool ss_live_totals_add_changes(ss_live_totals *changes, const ss_live_totals *levels)
{
    ss_live_total before = {0};
    SS_VEC_EACH (const ss_live_total, level, levels) {
        if (!ss_vec_push(changes,
                         (ss_live_total){level->step, level->bytes - before.bytes, level->blocks - before.blocks}))
            return false;
        before = *level;
    }
    return true;
}

static int by_step(const void *a, const void *b)
{
    return SS_COMPARE(((const ss_live_total *)a)->step, ((const ss_live_total *)b)->step);
}

void ss_live_totals_total(ss_live_totals *changes)
{
    ss_vec_sort(changes, by_step);
    size_t kept = 0;
    ss_live_total total = {0};
    for (size_t i = 0; i < changes->count; i++) {
        ss_live_total change = changes->items[i];
        total = (ss_live_total){change.step, total.bytes + change.bytes, total.blocks + change.blocks};
        if (i + 1 == changes->count || changes->items[i + 1].step != change.step)
            changes->items[kept++] = total;
    }
    changes->count = kept;
}
