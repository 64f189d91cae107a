#include "analyze/memory/curve.h"

#include "model/stack.h"

enum { MOST_CURVES = 16, MOST_POINTS = 5000 }; /* the curves share the points */

typedef struct amount {
    int64_t bytes, blocks;
} amount;

/* A total that remembers its value at the latest mark. It saves that value when it next changes, so a mark is free. */
typedef struct tally {
    amount now, saved;
    uint64_t saved_at;
} tally;

typedef struct tallies {
    SS_VEC(tally) each;
    uint64_t mark;
} tallies;

typedef struct tracer {
    const ss_process *process;
    ss_curve *curve;
    ss_map site_of_line, site_of_stack; /* each gives a number from 1 */
    SS_VEC(size_t) site_of_slot;
    tallies sites, stacks; /* marked at the stretch's fullest moment, and at the peak */
    ss_by_owner owners;
    int64_t bytes, peak;
    int64_t stated, segments; /* what is reserved, by the allocator's word and by its segments; 0 when not known */
    ss_curve_point stretch;
    uint64_t changes, most_changes; /* in one stretch */
    ss_time latest, longest;
    bool out_of_memory;
} tracer;

static amount at_mark(const tallies *all, size_t index)
{
    const tally *one = &all->each.items[index];
    return one->saved_at == all->mark ? one->saved : one->now;
}

static inline bool count(tallies *all, size_t index, amount change)
{
    if (!ss_vec_extend(&all->each, index + 1))
        return false;
    tally *one = &all->each.items[index];
    one->saved = at_mark(all, index);
    one->saved_at = all->mark;
    one->now = (amount){ss_wrapping_add(one->now.bytes, change.bytes), one->now.blocks + change.blocks};
    return true;
}

/* From 1; 0 when memory runs out. */
static size_t find_site(tracer *self, const ss_block *block)
{
    uint64_t *known = ss_map_put(&self->site_of_stack, ss_map_key(block->stack, block->owner));
    if (!known || *known)
        return known ? *known : 0;
    const ss_frame *frame = ss_stack_user_frame(self->process, block->stack);
    ss_curve_site site = {frame ? frame->file : 0, frame ? frame->line : 0, block->owner};
    uint64_t key = ss_hash_pair(ss_line_key(frame), block->owner);
    const ss_curve_site *found = ss_vec_keyed(&self->curve->sites, &self->site_of_line, key, site);
    return *known = found ? (size_t)(found - self->curve->sites.items) + 1 : 0;
}

static void mark_fullest(tracer *self, ss_time time)
{
    self->stretch.time = time;
    self->stretch.bytes = self->bytes;
    self->stretch.owners = self->owners;
    self->sites.mark++;
}

static int64_t reserved(const tracer *self)
{
    int64_t bytes = self->stated ? self->stated : self->segments;
    return bytes > 0 && bytes >= self->bytes ? bytes : SS_UNKNOWN;
}

static void begin_stretch(tracer *self, ss_time time)
{
    self->stretch = (ss_curve_point){.begin = time, .lowest = self->bytes, .reserved = reserved(self)};
    mark_fullest(self, time);
}

static SS_RARE void end_stretch(tracer *self)
{
    ss_curve_share *shares = self->stretch.shares;
    for (size_t site = 0; site < self->sites.each.count; site++) {
        amount held = at_mark(&self->sites, site);
        size_t at = SS_CURVE_SHARES - 1;
        if (held.bytes <= shares[at].bytes)
            continue;
        for (; at && shares[at - 1].bytes < held.bytes; at--)
            shares[at] = shares[at - 1];
        shares[at] = (ss_curve_share){site, held.bytes, held.blocks};
    }
    self->out_of_memory |= !ss_vec_push(&self->curve->points, self->stretch);
    self->changes = 0;
}

/* Before a quiet time, so that the level at which memory rests is drawn, and not the peak that came before it. */
static SS_RARE void come_to_rest(tracer *self)
{
    bool rests_at_fullest = self->changes && self->stretch.bytes == self->bytes;
    if (self->changes)
        end_stretch(self);
    if (rests_at_fullest || !self->curve->points.count || ss_vec_last(&self->curve->points)->is_gap)
        return;
    begin_stretch(self, self->latest);
    end_stretch(self);
}

static SS_RARE void begin_gap(tracer *self)
{
    if (self->changes)
        end_stretch(self);
    if (self->curve->points.count && !ss_vec_last(&self->curve->points)->is_gap)
        self->out_of_memory |= !ss_vec_push(
            &self->curve->points, (ss_curve_point){self->latest, self->latest, .reserved = SS_UNKNOWN, .is_gap = true});
}

static void apply(tracer *self, const ss_event *event)
{
    const ss_block *block = &event->block;
    amount change = event->kind == SS_EVENT_ALLOC ? (amount){block->bytes, 1} : (amount){-block->bytes, -1};
    size_t site = 0;
    if (ss_vec_extend(&self->site_of_slot, (size_t)block->slot + 1)) {
        size_t *known = &self->site_of_slot.items[block->slot];
        site = event->kind == SS_EVENT_ALLOC ? *known = find_site(self, block) : *known;
    }
    ss_stack stack = ss_stack_frame(self->process, block->stack) ? block->stack : 0;
    self->out_of_memory |= !site || !count(&self->sites, site - 1, change) || !count(&self->stacks, stack, change);
    self->bytes = ss_wrapping_add(self->bytes, change.bytes);
    self->owners.bytes[block->owner] = ss_wrapping_add(self->owners.bytes[block->owner], change.bytes);
    if (block->reserved >= 0)
        self->stated = block->reserved;
    if (change.bytes >= 0 && self->bytes >= self->peak) {
        self->peak = self->bytes;
        self->stacks.mark++;
    }
}

static void see_change(tracer *self, const ss_event *event)
{
    if (event->kind == SS_EVENT_FREE && (event->block.flags & SS_BLOCK_CUT)) {
        begin_gap(self);
        apply(self, event);
        return;
    }
    /* Blocks that were there already come one by one, but make one moment. */
    bool was_there = event->kind == SS_EVENT_ALLOC &&
                     ((event->block.flags & SS_BLOCK_RESUMED) || event->block.origin == SS_ORIGIN_EARLIER);
    bool joins_moment = was_there && self->changes && event->time == self->stretch.begin;
    if (ss_wrapping_less(event->time, self->latest) > self->longest)
        come_to_rest(self);
    else if ((self->changes >= self->most_changes && !joins_moment) ||
             (self->changes && ss_wrapping_less(event->time, self->stretch.begin) > self->longest))
        end_stretch(self);
    apply(self, event);
    self->latest = event->time;
    if (!self->changes++ || joins_moment)
        begin_stretch(self, event->time);
    else if (self->bytes >= self->stretch.bytes)
        mark_fullest(self, event->time);
    self->stretch.lowest = SS_MIN(self->stretch.lowest, self->bytes);
    self->stretch.reserved = SS_MAX(self->stretch.reserved, reserved(self));
}

static bool sum_stacks(const tracer *self)
{
    size_t stacks = self->stacks.each.count;
    if (!ss_vec_extend(&self->curve->at_peak, stacks))
        return false;
    int64_t *bytes = self->curve->at_peak.items;
    for (size_t stack = stacks; stack--;) {
        bytes[stack] = ss_wrapping_add(bytes[stack], at_mark(&self->stacks, stack).bytes);
        const ss_frame *frame = ss_stack_frame(self->process, (ss_stack)stack);
        if (frame)
            bytes[frame->parent] = ss_wrapping_add(bytes[frame->parent], bytes[stack]);
    }
    return true;
}

static ss_reply see(void *state, ss_cursor *at, const ss_event *event)
{
    (void)at;
    tracer *self = state;
    if (!ss_is_alloc_or_free(event) || event->block.device != self->curve->memory->device)
        return SS_REPLY_MORE;
    if (event->block.origin != SS_ORIGIN_SEGMENT)
        see_change(self, event);
    else
        self->segments =
            (event->kind == SS_EVENT_ALLOC ? ss_wrapping_add : ss_wrapping_less)(self->segments, event->block.bytes);
    return ss_reply_if_fits(!self->out_of_memory);
}

static ss_status finish(void *state, ss_cursor *at, ss_error *err)
{
    (void)at;
    tracer *self = state;
    come_to_rest(self);
    self->out_of_memory |= !sum_stacks(self);
    ss_map_release(&self->site_of_line);
    ss_map_release(&self->site_of_stack);
    ss_vec_release(&self->site_of_slot);
    ss_vec_release(&self->sites.each);
    ss_vec_release(&self->stacks.each);
    return self->out_of_memory ? ss_fail_nomem(err) : SS_OK;
}

void ss_curves_subscribe(ss_event_scan *scan, ss_curves *curves)
{
    const ss_process *process = scan->process;
    SS_VEC_EACH (ss_curve, curve, curves) {
        if (curve->memory->process != process)
            continue;
        /* Half of the points go to stretches that fill up, and half to long stretches and the rests after them. */
        size_t points = MOST_POINTS / curves->count;
        ss_time longest = ss_wrapping_less(process->end, process->begin) / (ss_time)(points / 4 + 1);
        tracer start = {.process = process,
                        .curve = curve,
                        .latest = process->begin,
                        .most_changes = curve->memory->changes / (points / 2 + 1) + 1,
                        .longest = SS_MAX(longest, 1)};
        ss_subscribe(scan, (ss_subscriber){SS_WANT_MEMORY, see, finish}, &start, sizeof start);
    }
}

static int by_interest(const void *left, const void *right)
{
    const ss_device_memory *a = ((const ss_curve *)left)->memory;
    const ss_device_memory *b = ((const ss_curve *)right)->memory;
    if (!a->failures != !b->failures)
        return a->failures ? -1 : 1;
    if (!a->device != !b->device)
        return a->device ? -1 : 1;
    int order = SS_COMPARE(b->moments[SS_AT_PEAK].bytes, a->moments[SS_AT_PEAK].bytes);
    return order ? order : SS_COMPARE(a->process->rank, b->process->rank);
}

bool ss_curves_choose(const ss_memory *memory, ss_curves *out)
{
    SS_VEC_EACH (const ss_device_memory, device, memory)
        if (!ss_vec_push(out, (ss_curve){device}))
            return false;
    ss_vec_sort(out, by_interest);
    out->count = SS_MIN(out->count, (size_t)MOST_CURVES);
    return true;
}

void ss_curves_release(ss_curves *curves)
{
    SS_VEC_EACH (ss_curve, curve, curves) {
        ss_vec_release(&curve->points);
        ss_vec_release(&curve->sites);
        ss_vec_release(&curve->at_peak);
    }
    ss_vec_release(curves);
}
