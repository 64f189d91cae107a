#include "analyze/memory/owners.h"

#include "analyze/leaks/leaks.h"
#include "analyze/memory/owner_rules.h"
#include "capture/statements.h"
#include "model/cursor.h"

typedef enum range_use { UNSEEN, PLAIN, TENSOR_OPERATOR, COLLECTIVE, NODE } range_use;

/* What a thread is inside; 0 for nothing. Only the outermost of each sort counts. */
typedef struct thread_work {
    uint64_t operator_id, collective_id, node_id;
} thread_work;

typedef struct inference {
    ss_process *process;
    ss_cursor *cursor;
    ss_owner_rules rules;
    ss_owner_log log;
    SS_VEC(ss_life) lives;
    ss_map life_index;
    SS_VEC(thread_work) threads;
    SS_VEC(uint8_t) uses; /* by name */
    size_t next_note;
    size_t collectives; /* that are under way on other threads */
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
    uint64_t id = event->range.id + 1;
    if (event->kind == SS_EVENT_END && *open == id)
        *open = 0;
    else if (event->kind == SS_EVENT_BEGIN && !*open && !(event->range.flags & SS_RANGE_ASYNC))
        *open = id;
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

static ss_life *find_life(const inference *self, uint64_t id)
{
    const uint64_t *index = ss_map_get(&self->life_index, id);
    return index ? &self->lives.items[*index] : NULL;
}

static ss_status see_birth(inference *self, const ss_event *event, ss_error *err)
{
    const ss_block *block = &event->block;
    uint64_t place;
    SS_TRY(ss_owner_log_add(&self->log, &place, err));
    ss_life *life = block->flags & SS_BLOCK_RESUMED ? find_life(self, block->id) : NULL;
    if (!life) {
        uint64_t *index = ss_map_put(&self->life_index, block->id);
        if (!index || !(life = ss_vec_add(&self->lives)))
            return ss_fail_nomem(err);
        *index = self->lives.count - 1;
        thread_work work = block->flags & SS_BLOCK_RESUMED ? (thread_work){0} : self->threads.items[event->thread];
        *life = (ss_life){.id = block->id,
                          .operator_id = work.operator_id,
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
    return ss_owner_rules_see_birth(&self->rules, block, life) ? SS_OK : ss_fail_nomem(err);
}

static ss_status judge(inference *self, const ss_block *block, const ss_life *life, ss_fate fate, ss_error *err)
{
    ss_owner owner =
        block->origin == SS_ORIGIN_SEGMENT ? block->owner : ss_owner_rules_judge(&self->rules, block, life, fate);
    return ss_owner_log_set(&self->log, life->place, owner, err);
}

static ss_status see_death(inference *self, const ss_event *event, ss_error *err)
{
    ss_life *life = find_life(self, event->block.id);
    if (!life)
        return SS_OK;
    if (event->block.flags & SS_BLOCK_CUT) /* its life is kept, since it may return */
        return judge(self, &event->block, life, (ss_fate){.death = INT64_MAX}, err);
    bool inside = life->operator_id && life->operator_id == self->threads.items[life->thread].operator_id;
    SS_TRY(judge(self, &event->block, life, (ss_fate){event->time, inside}, err));
    uint64_t index = (uint64_t)(life - self->lives.items);
    ss_map_remove(&self->life_index, life->id, NULL);
    *life = self->lives.items[--self->lives.count];
    uint64_t *moved = index < self->lives.count ? ss_map_get(&self->life_index, life->id) : NULL;
    if (moved)
        *moved = index;
    return SS_OK;
}

static uint32_t pass_censuses(inference *self, ss_time now)
{
    const ss_process *process = self->process;
    uint32_t count = 0;
    for (; self->next_note < process->notes.count && process->notes.items[self->next_note].time < now;
         self->next_note++)
        count += strcmp(process->notes.items[self->next_note].topic, SS_NOTE_CENSUS) == 0;
    return count;
}

/* Learns from the blocks that a census before `now` did not name. */
static ss_status count_censuses(inference *self, ss_time now, ss_error *err)
{
    uint32_t passed = pass_censuses(self, now);
    self->rules.censuses += passed;
    size_t count = 0;
    const ss_block *blocks = passed ? ss_cursor_live_blocks(self->cursor, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        const ss_life *life = find_life(self, blocks[i].id);
        if (life && !ss_owner_rules_see_census(&self->rules, &blocks[i], life))
            return ss_fail_nomem(err);
    }
    return SS_OK;
}

static ss_status see(inference *self, const ss_event *event, ss_error *err)
{
    if (!ss_vec_extend(&self->threads, (size_t)event->thread + 1))
        return ss_fail_nomem(err);
    switch (event->kind) {
    case SS_EVENT_BEGIN:
    case SS_EVENT_END:
        if (event->range.category == SS_CATEGORY_PHASE)
            return ss_phase_clock_see(&self->rules.clock, event) ? SS_OK : ss_fail_nomem(err);
        see_range(self, event);
        return SS_OK;
    case SS_EVENT_ALLOC:
        if (event->block.flags & SS_BLOCK_RESUMED)
            pass_censuses(self, event->time); /* their tags fell in the gap, so they say nothing against a block */
        SS_TRY(count_censuses(self, event->time, err));
        return see_birth(self, event, err);
    case SS_EVENT_FREE:
        SS_TRY(count_censuses(self, event->time, err));
        return see_death(self, event, err);
    case SS_EVENT_TAG: {
        const ss_life *life = find_life(self, event->block.id);
        return !life || ss_owner_rules_see_tag(&self->rules, &event->block, life) ? SS_OK : ss_fail_nomem(err);
    }
    default:
        return SS_OK;
    }
}

static ss_status judge_survivors(inference *self, ss_error *err)
{
    SS_TRY(count_censuses(self, INT64_MAX, err));
    size_t count;
    const ss_block *blocks = ss_cursor_live_blocks(self->cursor, &count);
    for (size_t i = 0; i < count; i++) {
        const ss_life *life = find_life(self, blocks[i].id);
        if (life)
            SS_TRY(judge(self, &blocks[i], life, (ss_fate){.death = INT64_MAX}, err));
    }
    return SS_OK;
}

static ss_status infer(inference *self, ss_error *err)
{
    if (!ss_phase_clock_start(&self->rules.clock, self->process))
        return ss_fail_nomem(err);
    ss_owner_rules_start(&self->rules);
    SS_TRY(ss_cursor_open(self->process, SS_WANT_RANGES | SS_WANT_MEMORY, &self->cursor, err));
    ss_status status = SS_OK;
    for (const ss_event *event; status == SS_OK && (event = ss_cursor_next(self->cursor));)
        status = see(self, event, err);
    if (status == SS_OK)
        status = judge_survivors(self, err);
    ss_status closed = ss_cursor_close(self->cursor, status == SS_OK ? err : NULL);
    return status == SS_OK ? closed : status;
}

static ss_status infer_process(ss_process *process, const ss_leaks *leaks, ss_error *err)
{
    inference self = {.process = process,
                      .rules = {.process = process,
                                .leaks = leaks,
                                .hints = {.process = process},
                                .stated = ss_owners_were_stated(process)}};
    ss_status status = infer(&self, err);
    if (status == SS_OK) {
        process->owners = self.log;
        process->has_owners = true;
    } else {
        ss_owner_log_release(&self.log);
    }
    ss_owner_rules_release(&self.rules);
    ss_vec_release(&self.lives);
    ss_map_release(&self.life_index);
    ss_vec_release(&self.threads);
    ss_vec_release(&self.uses);
    return status;
}

ss_status ss_owners_infer(ss_trace *trace, bool workers_too, ss_error *err)
{
    ss_leaks leaks = {0};
    bool knows_leaks = false;
    ss_status status = SS_OK;
    for (size_t i = 0; status == SS_OK && i < trace->processes.count; i++) {
        ss_process *process = trace->processes.items[i];
        if (process->has_owners || !(process->has & SS_HAS_MEMORY) || (!workers_too && process->role != SS_ROLE_RANK))
            continue;
        if (!knows_leaks)
            status = ss_leaks_analyze(trace, &leaks, err);
        knows_leaks = true;
        if (status == SS_OK)
            status = infer_process(process, &leaks, err);
    }
    ss_leaks_release(&leaks);
    return status;
}
