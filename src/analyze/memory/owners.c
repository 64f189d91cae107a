#include "analyze/memory/owners.h"

#include "analyze/memory/owner_rules.h"
#include "capture/statements.h"

typedef enum range_use { UNSEEN, PLAIN, TENSOR_OPERATOR, COLLECTIVE, NODE } range_use;

/* What a thread is inside; 0 for nothing. Only the outermost of each sort counts. */
typedef struct thread_work {
    uint64_t operator_id, collective_id, node_id;
} thread_work;

typedef struct inference {
    ss_process *process;
    ss_owner_rules rules;
    ss_owner_log *log;
    SS_VEC(ss_life) lives; /* by slot */
    SS_VEC(thread_work) threads;
    SS_VEC(uint8_t) uses; /* by name */
    size_t next_note;
    size_t collectives; /* that are under way on other threads */
    ss_status status;
    ss_error error;
} inference;

bool ss_owners_were_stated(const ss_process *process)
{
    SS_VEC_EACH (const ss_note, note, &process->notes)
        if (strcmp(note->topic, SS_NOTE_CENSUS) == 0)
            return true;
    return false;
}

static range_use use_of(inference *self, const ss_range *range)
{
    if (range->category == SS_CATEGORY_COLLECTIVE)
        return COLLECTIVE;
    if (range->category == SS_CATEGORY_BACKWARD_NODE)
        return NODE;
    if (range->category != SS_CATEGORY_OPERATOR || !ss_vec_extend(&self->uses, (size_t)range->name + 1))
        return PLAIN;
    uint8_t *use = &self->uses.items[range->name];
    if (*use == UNSEEN) {
        const char *name = ss_text(self->process, range->name);
        bool communicates = ss_starts_with(name, "c10d::") || ss_starts_with(name, "_c10d_functional::");
        *use = communicates ? COLLECTIVE : ss_starts_with(name, "aten::") ? TENSOR_OPERATOR : PLAIN;
    }
    return *use;
}

static inline void follow_outermost(uint64_t *open, const ss_event *event)
{
    uint64_t id = event->range.id + 1;
    if (event->kind == SS_EVENT_END && *open == id)
        *open = 0;
    else if (event->kind == SS_EVENT_BEGIN && !*open && !(event->range.flags & SS_RANGE_ASYNC))
        *open = id;
}

static void see_range(inference *self, const ss_event *event)
{
    if (self->rules.counts_turns && event->kind == SS_EVENT_BEGIN &&
        ss_starts_with(ss_text(self->process, event->range.name), SS_UPDATE_RANGE_PREFIX))
        ss_owner_rules_see_turn(&self->rules, SS_PHASE_OPTIMIZER);
    range_use use = use_of(self, &event->range);
    if (use == COLLECTIVE && (event->range.flags & SS_RANGE_ASYNC))
        self->collectives = event->kind == SS_EVENT_BEGIN ? self->collectives + 1 : SS_MAX(self->collectives, 1) - 1;
    if (use == PLAIN || event->range.thread >= self->threads.count)
        return;
    thread_work *work = &self->threads.items[event->range.thread];
    uint64_t *open = use == TENSOR_OPERATOR ? &work->operator_id : use == NODE ? &work->node_id : &work->collective_id;
    follow_outermost(open, event);
}

static uint32_t stretch_of_birth(inference *self, const ss_event *event, const thread_work *work)
{
    ss_phase_clock *clock = &self->rules.clock;
    ss_stretch_of_phase *now = ss_vec_last(&clock->stretches);
    if (!(self->process->has & SS_HAS_PHASES) || (event->block.flags & SS_BLOCK_RESUMED) ||
        event->block.origin == SS_ORIGIN_EARLIER)
        return SS_NO_STRETCH;
    /* A device's backward pass has a thread of its own, with no Python stack. */
    bool helps_backward = now->phase == SS_PHASE_BACKWARD && (work->node_id || !event->block.stack);
    if (clock->has_thread && event->thread != clock->training_thread && !helps_backward)
        return SS_NO_STRETCH;
    now->has_blocks = true;
    return (uint32_t)clock->stretches.count - 1;
}

static ss_status see_birth(inference *self, const ss_event *event, ss_error *err)
{
    const ss_block *block = &event->block;
    uint64_t place;
    SS_TRY(ss_owner_log_add(self->log, &place, err));
    if (!ss_vec_extend(&self->lives, (size_t)block->slot + 1))
        return ss_fail_nomem(err);
    ss_life *life = &self->lives.items[block->slot];
    if (!life->is_cut || !(block->flags & SS_BLOCK_RESUMED)) {
        thread_work work = block->flags & SS_BLOCK_RESUMED ? (thread_work){0} : self->threads.items[event->thread];
        *life = (ss_life){.operator_id = work.operator_id,
                          .stretch = stretch_of_birth(self, event, &work),
                          .thread = event->thread,
                          .censuses_before = self->rules.censuses,
                          .in_collective = work.collective_id != 0,
                          .in_node = work.node_id != 0};
        /* A backend's own thread has neither a stack nor a phase. */
        life->in_collective |= self->collectives && !block->stack && life->stretch == SS_NO_STRETCH && !life->in_node &&
                               (self->process->has & SS_HAS_STACKS);
    }
    life->place = place;
    life->is_cut = false;
    return ss_owner_rules_see_birth(&self->rules, block, life) ? SS_OK : ss_fail_nomem(err);
}

static ss_status judge(inference *self, const ss_block *block, ss_fate fate, ss_error *err)
{
    const ss_life *life = &self->lives.items[block->slot];
    bool may_have_leaked = false;
    ss_owner owner = block->origin == SS_ORIGIN_SEGMENT
                         ? block->owner
                         : ss_owner_rules_judge(&self->rules, block, life, fate, &may_have_leaked);
    return ss_owner_log_set(self->log, life->place, block, owner, may_have_leaked, err);
}

static ss_status see_death(inference *self, const ss_event *event, ss_error *err)
{
    ss_life *life = &self->lives.items[event->block.slot];
    life->is_cut = event->block.flags & SS_BLOCK_CUT;
    if (life->is_cut)
        return judge(self, &event->block, (ss_fate){.death = INT64_MAX}, err);
    bool inside = life->operator_id && life->operator_id == self->threads.items[life->thread].operator_id;
    return judge(self, &event->block, (ss_fate){event->time, inside}, err);
}

static bool has_note_before(const inference *self, ss_time now)
{
    return self->next_note < self->process->notes.count && self->process->notes.items[self->next_note].time < now;
}

static uint32_t pass_censuses(inference *self, ss_time now)
{
    uint32_t count = 0;
    for (; has_note_before(self, now); self->next_note++)
        count += strcmp(self->process->notes.items[self->next_note].topic, SS_NOTE_CENSUS) == 0;
    return count;
}

/* Learns from the blocks that a census before `now` did not name. */
static ss_status count_censuses(inference *self, const ss_cursor *at, ss_time now, const ss_block *newborn,
                                ss_error *err)
{
    uint32_t passed = pass_censuses(self, now);
    self->rules.censuses += passed;
    size_t count = 0;
    const ss_block *blocks = passed ? ss_cursor_live_blocks(at, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        size_t slot = blocks[i].slot;
        bool has_life = slot < self->lives.count && (!newborn || slot != newborn->slot);
        if (has_life && !ss_owner_rules_see_census(&self->rules, &blocks[i], &self->lives.items[slot]))
            return ss_fail_nomem(err);
    }
    return SS_OK;
}

static ss_status see_block(inference *self, const ss_cursor *at, const ss_event *event, ss_error *err)
{
    const ss_block *block = &event->block;
    if (event->kind == SS_EVENT_TAG)
        return ss_owner_rules_see_tag(&self->rules, block, &self->lives.items[block->slot]) ? SS_OK
                                                                                            : ss_fail_nomem(err);
    bool is_born = event->kind == SS_EVENT_ALLOC;
    if (is_born && block->flags & SS_BLOCK_RESUMED)
        pass_censuses(self, event->time); /* their tags fell in the gap, so they say nothing against a block */
    if (SS_UNLIKELY(has_note_before(self, event->time)))
        SS_TRY(count_censuses(self, at, event->time, is_born ? block : NULL, err));
    return is_born ? see_birth(self, event, err) : see_death(self, event, err);
}

static SS_APART ss_reply see_any(inference *self, ss_cursor *at, const ss_event *event)
{
    if (!ss_vec_extend(&self->threads, (size_t)event->thread + 1))
        return SS_REPLY_NOMEM;
    if (event->kind <= SS_EVENT_END && event->range.category == SS_CATEGORY_PHASE)
        return ss_reply_if_fits(ss_phase_clock_see(&self->rules.clock, event));
    if (event->kind <= SS_EVENT_END)
        see_range(self, event);
    else if (event->kind >= SS_EVENT_ALLOC && event->kind <= SS_EVENT_TAG)
        self->status = see_block(self, at, event, &self->error);
    return self->status == SS_OK ? SS_REPLY_MORE : SS_REPLY_ENOUGH;
}

static ss_reply see(void *state, ss_cursor *at, const ss_event *event)
{
    inference *self = state;
    const ss_range *range = &event->range;
    /* Most events are of tensor operators, which change only the operator that the thread is in. */
    bool is_known = event->kind <= SS_EVENT_END && range->category == SS_CATEGORY_OPERATOR &&
                    !self->rules.counts_turns && range->name < self->uses.count && range->thread < self->threads.count;
    if (!is_known || self->uses.items[range->name] != TENSOR_OPERATOR)
        return see_any(self, at, event);
    follow_outermost(&self->threads.items[range->thread].operator_id, event);
    return SS_REPLY_MORE;
}

static ss_status judge_survivors(inference *self, const ss_cursor *at, ss_error *err)
{
    SS_TRY(count_censuses(self, at, INT64_MAX, NULL, err));
    size_t count;
    const ss_block *blocks = ss_cursor_live_blocks(at, &count);
    for (size_t i = 0; i < count; i++)
        if (blocks[i].slot < self->lives.count) /* a scan that fails may not have sent the latest */
            SS_TRY(judge(self, &blocks[i], (ss_fate){.death = INT64_MAX}, err));
    return SS_OK;
}

static ss_status finish(void *state, ss_cursor *at, ss_error *err)
{
    inference *self = state;
    ss_status status =
        self->status == SS_OK ? judge_survivors(self, at, err) : ss_fail(err, self->status, "%s", self->error.message);
    ss_owner_rules_release(&self->rules);
    ss_vec_release(&self->lives);
    ss_vec_release(&self->threads);
    ss_vec_release(&self->uses);
    return status;
}

void ss_owners_subscribe(ss_event_scan *scan, ss_owner_log *out)
{
    ss_process *process = scan->process;
    inference start = {
        .process = process,
        .rules = {.process = process, .hints = {.process = process}, .stated = ss_owners_were_stated(process)},
        .log = out};
    inference *self = ss_subscribe(
        scan, (ss_subscriber){SS_WANT_RANGES | SS_WANT_MEMORY | SS_SKIP_PYTHON | SS_SKIP_INNER, see, finish}, &start,
        sizeof start);
    if (self && ss_phase_clock_start(&self->rules.clock, process))
        ss_owner_rules_start(&self->rules);
    else
        scan->out_of_memory = true;
}

void ss_owners_mark_leaks(ss_owner_log *log, const ss_process *process, const ss_leaks *leaks)
{
    size_t position = 0;
    for (const ss_map_entry *site; (site = ss_map_next(&log->sites, &position));)
        *ss_map_get(&log->sites, site->key) =
            ss_leaks_has_site(leaks, process, (ss_stack)(site->key >> 32), (ss_device)site->key);
}
