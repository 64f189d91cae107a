/* operator_memory.csv lists the blocks that operators allocated. The allocator's totals, there and in
 * memory_record.csv, also cover the rest: what was there before the recording, and what no operator allocated. */
#include "base/units.h"
#include "read/ascend/profile.h"
#include "read/event_list.h"

#include <strings.h>

enum { DEVICE_SLOTS = 257 /* the NPUs, then the host */, OPERATORS_SEARCHED = 1024 };

typedef struct device_state {
    int64_t listed;
    ss_unlisted unlisted;
} device_state;

typedef struct replay {
    ss_ascend_profile *profile;
    ss_event_list list;
    SS_VEC(size_t) blocks; /* by row */
    device_state devices[DEVICE_SLOTS];
    ss_map reserved_totals; /* every one that PyTorch's allocator stated */
    ss_time last_total;
} replay;

static void add_change(ss_ascend_profile *profile, ss_ascend_change change, bool is_pytorch)
{
    change.order = profile->changes.count;
    if (change.time < 0)
        return;
    if (is_pytorch)
        ss_allocated(profile->process, ss_vec_push(&profile->changes, change));
    else
        profile->other_pools_peak = SS_MAX(profile->other_pools_peak, change.allocated);
}

/* PTA is PyTorch's allocator. APP is the whole process, and PTA+GE repeats the two. */
void ss_ascend_add_total(ss_ascend_profile *profile, const char *component, ss_ascend_change moment)
{
    if (!strchr(component, '+') && moment.allocated >= 0)
        add_change(profile, moment, !strcasecmp(component, "PTA"));
}

void ss_ascend_add_block(ss_ascend_profile *profile, const char *name, int64_t bytes, const ss_ascend_change ends[2])
{
    profile->block_count++;
    for (size_t i = 0; i < 2; i++) {
        ss_ascend_change change = ends[i];
        change.bytes = i ? -bytes : bytes;
        change.row = profile->block_count;
        change.name = ss_names_intern_string(&profile->process->names, name);
        add_change(profile, change, !ss_starts_with(name, "cann::"));
    }
}

/* At equal times, blocks come before the totals that include them. */
static int by_time(const void *left, const void *right)
{
    const ss_ascend_change *a = left;
    const ss_ascend_change *b = right;
    if (a->time != b->time)
        return SS_COMPARE(a->time, b->time);
    return !a->row != !b->row ? SS_COMPARE(!a->row, !b->row) : SS_COMPARE(a->order, b->order);
}

void ss_ascend_sort_changes(ss_ascend_profile *profile)
{
    ss_vec_sort(&profile->changes, by_time);
}

/* Gives an allocation the thread and stack of the running operator that its row names. */
static void place_change(const ss_ascend_profile *profile, ss_ascend_change *change)
{
    for (size_t i = profile->running.count; i-- > 0 && profile->running.count - i < OPERATORS_SEARCHED;) {
        const ss_ascend_operator *maker = &profile->running.items[i];
        if (maker->name == change->name && maker->end >= change->time) {
            change->thread = maker->thread + 1;
            change->stack = maker->stack;
            return;
        }
    }
}

static void place_changes(ss_ascend_profile *profile, ss_time before)
{
    for (; profile->changes_placed < profile->changes.count; profile->changes_placed++) {
        ss_ascend_change *change = &profile->changes.items[profile->changes_placed];
        if (change->time >= before)
            return;
        if (change->bytes > 0)
            place_change(profile, change);
    }
}

void ss_ascend_show_operator(ss_ascend_profile *profile, const ss_ascend_span *span, uint32_t thread)
{
    place_changes(profile, span->begin);
    while (profile->running.count && ss_vec_last(&profile->running)->end < span->begin)
        profile->running.count--;
    ss_allocated(profile->process,
                 ss_vec_push(&profile->running, (ss_ascend_operator){span->end, span->name, thread, span->stack}));
}

static void match_total(replay *r, device_state *device, int64_t allocated, const ss_event *at)
{
    ss_event like = {at->time, at->thread, .block = {.reserved = at->block.reserved, .device = at->block.device}};
    ss_unlisted_resize(&device->unlisted, &r->list, SS_MAX(allocated - device->listed, 0), &like);
}

static void change_block(replay *r, device_state *device, const ss_ascend_change *change, ss_event *event)
{
    size_t *block = &r->blocks.items[change->row];
    if (change->bytes > 0) {
        event->thread = change->thread ? change->thread - 1 : event->thread;
        event->block.stack = change->stack;
        *block = ss_event_list_add(&r->list, *event);
    } else if (*block) {
        ss_event_list_free(&r->list, *block, event);
    }
    device->listed += *block ? change->bytes : 0;
}

static void apply(replay *r, const ss_ascend_change *change, uint32_t main_thread)
{
    device_state *device = &r->devices[change->device ? change->device & UINT8_MAX : DEVICE_SLOTS - 1];
    ss_event event = {change->time, main_thread, SS_EVENT_ALLOC,
                      .block = {.bytes = change->bytes, .reserved = change->reserved, .device = change->device}};
    if (change->allocated >= 0)
        match_total(r, device, change->allocated - change->bytes, &event);
    if (!change->row)
        return;
    change_block(r, device, change, &event);
    if (change->allocated >= 0)
        match_total(r, device, change->allocated, &event);
}

static void collect_totals(replay *r)
{
    r->last_total = SS_UNKNOWN;
    SS_VEC_EACH (const ss_ascend_change, change, &r->profile->changes) {
        if (change->row || change->reserved < 0)
            continue;
        r->list.failed |= !ss_map_put(&r->reserved_totals, (uint64_t)change->reserved);
        r->last_total = change->time;
    }
}

/* Some blocks of CANN's pools are not named as such. They are recognised by a reserved total that PyTorch's allocator
 * never reported. */
static bool is_of_another_pool(const replay *r, const ss_ascend_change *change)
{
    return change->row && !r->blocks.items[change->row] && change->reserved >= 0 && change->time <= r->last_total &&
           !ss_map_get(&r->reserved_totals, (uint64_t)change->reserved);
}

static ss_status store_changes(replay *r, ss_error *err)
{
    ss_ascend_profile *profile = r->profile;
    if (!ss_vec_extend(&r->blocks, profile->block_count + 1) || !r->blocks.items)
        return ss_fail_nomem(err);
    uint32_t main_thread =
        ss_find_thread(profile->process, &profile->threads, (ss_thread){.id = profile->process->pid});
    place_changes(profile, INT64_MAX);
    collect_totals(r);
    SS_VEC_EACH (const ss_ascend_change, change, &profile->changes) {
        if (is_of_another_pool(r, change))
            profile->other_pools_peak = SS_MAX(profile->other_pools_peak, change->allocated);
        else
            apply(r, change, main_thread);
    }
    profile->process->has |= SS_HAS_MEMORY;
    return ss_event_list_store_blocks(&r->list, profile->store, profile->begin, err);
}

ss_status ss_ascend_store_memory(ss_ascend_profile *profile, ss_error *err)
{
    replay r = {.profile = profile};
    ss_status status = profile->changes.count ? store_changes(&r, err) : SS_OK;
    for (size_t i = 0; i < DEVICE_SLOTS; i++)
        ss_vec_release(&r.devices[i].unlisted.blocks);
    ss_vec_release(&r.blocks);
    ss_map_release(&r.reserved_totals);
    ss_event_list_release(&r.list);
    if (status != SS_OK || profile->other_pools_peak <= 0)
        return status;
    return ss_trace_add_remark(profile->load->trace, err,
                               "memory figures are of PyTorch's allocator; CANN's own pools held up to %s besides",
                               ss_format_bytes((double)profile->other_pools_peak).text);
}
