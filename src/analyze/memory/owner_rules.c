#include "analyze/memory/owner_rules.h"

#include "base/hash.h"

/* In `kinds`, beside the owners: a census passed such a block over. */
enum { NOT_STATED = SS_OWNER_COUNT };

/* Everything that the rules ask about one block. */
typedef struct story {
    const ss_block *block;
    const ss_life *life;
    const ss_stretch_of_phase *stretch; /* NULL when it was born in none */
    ss_stack_hint hint;
    ss_phase phase; /* of its birth */
    bool temporary; /* it died in the operator that made it */
    bool survived;  /* its stretch */
    bool freed, freed_in_backward, saw_update;
    bool passed_over; /* alive at a census, and not named */
    bool lasting;     /* alive at the end of two steps */
    bool kept;        /* not freed before the last one ends */
} story;

static uint64_t site_of(const ss_block *block)
{
    return ss_map_key(block->stack, block->device);
}

static uint64_t kind_of(const ss_block *block)
{
    return ss_hash_pair(site_of(block), (uint64_t)block->bytes);
}

static size_t steps_ended_by(const ss_steps *steps, ss_time time)
{
    return time == INT64_MAX ? steps->count : ss_steps_ended_before(steps, time + 1);
}

static bool is_from_setup(const ss_owner_rules *rules, const ss_block *block)
{
    const ss_steps *steps = ss_process_main_steps(rules->process);
    return block->origin == SS_ORIGIN_EARLIER || (steps->count && block->birth < steps->items[0].begin);
}

static ss_stretch_of_phase *stretch_of(const ss_owner_rules *rules, const ss_life *life)
{
    return life->stretch < rules->clock.stretches.count ? &rules->clock.stretches.items[life->stretch] : NULL;
}

static void start_feeding(const ss_owner_rules *rules, const ss_block *block, const ss_life *life)
{
    ss_stretch_of_phase *stretch = stretch_of(rules, life);
    if (stretch)
        stretch->feeding = SS_MIN(stretch->feeding, block->birth);
}

void ss_owner_rules_start(ss_owner_rules *rules)
{
    const ss_process *process = rules->process;
    SS_VEC_EACH (const ss_step, step, &process->steps)
        rules->has_updates |= step->updated != 0;
    rules->counts_turns = !rules->stated && !(process->has & SS_HAS_PHASES);
    rules->turn_phase = SS_PHASE_OTHER;
    for (ss_stack stack = 1; rules->counts_turns && !rules->has_updates && stack <= process->frames.count; stack++)
        rules->has_updates = ss_stack_hints_get(&rules->hints, stack).phase == SS_PHASE_OPTIMIZER;
}

void ss_owner_rules_see_turn(ss_owner_rules *rules, ss_phase phase)
{
    if (phase == rules->turn_phase || phase == SS_PHASE_OTHER || phase == SS_PHASE_DATA)
        return;
    rules->turn_phase = (uint8_t)phase;
    rules->turns.count++;
    rules->turns.updates += phase == SS_PHASE_OPTIMIZER;
}

bool ss_owner_rules_see_birth(ss_owner_rules *rules, const ss_block *block, ss_life *life)
{
    if (rules->counts_turns && block->origin == SS_ORIGIN_ALLOCATOR)
        ss_owner_rules_see_turn(rules, ss_stack_hints_get(&rules->hints, block->stack).phase);
    life->turns_before = rules->turns;
    if (ss_phase_clock_phase(&rules->clock, life->stretch) == SS_PHASE_OTHER &&
        ss_map_get(&rules->input_sites, site_of(block)))
        start_feeding(rules, block, life);
    return block->owner == SS_OWNER_OTHER || ss_owner_rules_see_tag(rules, block, life);
}

bool ss_owner_rules_see_tag(ss_owner_rules *rules, const ss_block *block, const ss_life *life)
{
    if (!rules->stated || block->origin == SS_ORIGIN_EARLIER)
        return true;
    if (block->owner == SS_OWNER_INPUT) {
        if (ss_phase_clock_phase(&rules->clock, life->stretch) != SS_PHASE_OTHER)
            return true;
        start_feeding(rules, block, life);
        return !block->stack || ss_map_set(&rules->input_sites, site_of(block), 1);
    }
    if (!ss_owner_is_model_state(block->owner) || is_from_setup(rules, block))
        return true;
    return ss_map_set(&rules->kinds, kind_of(block), block->owner) &&
           ss_map_set(&rules->named_blocks, ss_map_key(block->owner, block->label), block->id);
}

bool ss_owner_rules_see_census(ss_owner_rules *rules, const ss_block *block, const ss_life *life)
{
    ss_phase phase = ss_phase_clock_phase(&rules->clock, life->stretch);
    bool could_be_state = phase == SS_PHASE_BACKWARD || phase == SS_PHASE_OPTIMIZER;
    return !could_be_state || block->owner != SS_OWNER_OTHER || ss_map_get(&rules->kinds, kind_of(block)) ||
           ss_map_set(&rules->kinds, kind_of(block), NOT_STATED);
}

static void tell_by_turns(const ss_owner_rules *rules, story *told)
{
    told->survived |= rules->turns.count > told->life->turns_before.count;
    told->saw_update = told->lasting || rules->turns.updates > told->life->turns_before.updates;
    /* With no update to go by, a gradient that is dropped before the next pass looks like any temporary. */
    if (told->phase == SS_PHASE_BACKWARD && !told->survived && !rules->has_updates && !told->hint.recomputes)
        told->phase = SS_PHASE_OTHER;
}

static story tell(ss_owner_rules *rules, const ss_block *block, const ss_life *life, ss_fate fate)
{
    const ss_phase_clock *clock = &rules->clock;
    const ss_steps *steps = ss_process_main_steps(rules->process);
    story told = {.block = block,
                  .life = life,
                  .stretch = stretch_of(rules, life),
                  .hint = ss_stack_hints_get(&rules->hints, block->stack),
                  .temporary = fate.inside_operator,
                  .freed = fate.death != INT64_MAX,
                  .passed_over = rules->censuses > life->censuses_before};
    told.phase = told.stretch ? told.stretch->phase : told.hint.phase;
    if (!told.stretch && life->in_node)
        told.phase = SS_PHASE_BACKWARD;
    if (told.temporary)
        return told;
    told.kept = steps->count ? fate.death >= ss_vec_last(steps)->end : !told.freed;
    told.freed_in_backward = told.freed && ss_vec_last(&clock->stretches)->phase == SS_PHASE_BACKWARD;
    told.saw_update = !told.stretch || clock->updates > told.stretch->updates_before;
    told.survived = told.stretch ? life->stretch + 1 < clock->stretches.count : !told.freed || told.passed_over;
    if (told.stretch && !told.survived && told.freed)
        return told;
    size_t ended = steps_ended_by(steps, fate.death);
    told.lasting = steps->count ? ended >= steps_ended_by(steps, block->birth) + 2 : !told.freed;
    told.survived |= !told.stretch && told.lasting;
    if (rules->counts_turns)
        tell_by_turns(rules, &told);
    return told;
}

/* Whether a later block has taken this one's name, as the next step's gradient does. */
static bool is_superseded(const ss_owner_rules *rules, const story *told)
{
    const uint64_t *latest = ss_map_get(&rules->named_blocks, ss_map_key(told->block->owner, told->block->label));
    return latest && *latest != told->block->id;
}

/* Whether the block counts as leaked if its site leaks. */
static bool could_be_leaked(const ss_owner_rules *rules, const story *told, ss_owner otherwise)
{
    if (!told->kept)
        return false;
    if (!ss_owner_is_model_state(otherwise))
        return true;
    return told->lasting && (told->block->owner == SS_OWNER_OTHER || is_superseded(rules, told));
}

static ss_owner born_in_backward(const ss_owner_rules *rules, const story *told, bool may_be_state)
{
    bool recomputed = told->hint.recomputes || (told->stretch && told->hint.module != told->stretch->module &&
                                                told->hint.module && !told->life->in_node);
    if (recomputed)
        return SS_OWNER_ACTIVATION;
    if (!told->survived)
        return SS_OWNER_TEMPORARY;
    if (told->freed_in_backward)
        return SS_OWNER_ACTIVATION; /* a graph made for a second derivative */
    bool awaited_update = told->saw_update || !told->freed || !rules->has_updates;
    if (may_be_state && awaited_update)
        return SS_OWNER_GRADIENT;
    return told->lasting ? SS_OWNER_OTHER : SS_OWNER_TEMPORARY;
}

/* The phase that the loose code around a stretch comes from or leads to. */
static ss_phase neighbour(const ss_owner_rules *rules, const story *told, int direction)
{
    return ss_phase_clock_phase(&rules->clock, (size_t)((int64_t)told->life->stretch + direction));
}

static ss_owner born_in_loose_code(const ss_owner_rules *rules, const story *told)
{
    ss_phase before = neighbour(rules, told, -1);
    ss_phase after = neighbour(rules, told, 1);
    /* One line can make both the batch and the loss. */
    bool ends_pass = before == SS_PHASE_FORWARD && after == SS_PHASE_BACKWARD;
    if (!ends_pass && ss_map_get(&rules->input_sites, site_of(told->block)))
        return SS_OWNER_INPUT;
    if (told->lasting || told->block->origin == SS_ORIGIN_EARLIER)
        return SS_OWNER_OTHER;
    if (!told->stretch)
        return told->freed && (rules->process->has & SS_HAS_PHASES) ? SS_OWNER_TEMPORARY : SS_OWNER_OTHER;
    bool is_first = told->life->stretch == 0;
    bool outlived_first_step = is_first && told->kept;
    if (told->survived && after == SS_PHASE_FORWARD) {
        /* Targets are made beside the batch, and may never be passed to a module. */
        bool feeds = told->block->birth >= told->stretch->feeding || before == SS_PHASE_DATA;
        bool may_feed = told->stretch->feeding == INT64_MAX && before != SS_PHASE_FORWARD;
        if (!outlived_first_step && (feeds || may_feed))
            return SS_OWNER_INPUT;
    }
    if (outlived_first_step)
        return SS_OWNER_OTHER;
    if (before == SS_PHASE_FORWARD || (told->survived && after == SS_PHASE_BACKWARD))
        return SS_OWNER_ACTIVATION; /* the loss, and code between modules */
    return told->freed ? SS_OWNER_TEMPORARY : SS_OWNER_OTHER;
}

static ss_owner by_phase(const ss_owner_rules *rules, const story *told, bool may_be_state)
{
    switch (told->phase) {
    case SS_PHASE_DATA:
        return SS_OWNER_INPUT;
    case SS_PHASE_FORWARD:
        return told->lasting && told->kept && told->stretch ? SS_OWNER_OTHER : SS_OWNER_ACTIVATION;
    case SS_PHASE_BACKWARD:
        return born_in_backward(rules, told, may_be_state);
    case SS_PHASE_OPTIMIZER:
        if (told->survived && may_be_state)
            return SS_OWNER_OPTIMIZER_STATE;
        return told->lasting ? SS_OWNER_OTHER : SS_OWNER_TEMPORARY;
    default:
        return born_in_loose_code(rules, told);
    }
}

/* FSDP puts whole weights in the place of its shards for a while. */
static bool is_gathered_weight(const story *told, uint64_t owner)
{
    bool in_pass = told->phase == SS_PHASE_FORWARD || told->phase == SS_PHASE_BACKWARD;
    return owner == SS_OWNER_PARAMETER && told->hint.communicates && in_pass && !told->lasting;
}

static bool statement_holds(const ss_owner_rules *rules, const story *told)
{
    ss_owner stated = told->block->owner;
    if (!rules->stated || stated == SS_OWNER_OTHER)
        return stated != SS_OWNER_OTHER;
    /* One module's output is the next one's argument, and still no input of the step. */
    if (stated == SS_OWNER_INPUT)
        return told->phase != SS_PHASE_FORWARD;
    return !is_gathered_weight(told, stated);
}

static ss_owner decide(const ss_owner_rules *rules, const story *told)
{
    if (statement_holds(rules, told))
        return told->block->owner;
    bool communicates = told->hint.communicates || told->life->in_collective;
    if (told->temporary)
        return communicates ? SS_OWNER_COMMUNICATION : SS_OWNER_TEMPORARY;
    /* Where the record lacks a block's birth or its death, only its kind can tell. */
    bool may_be_known =
        (told->survived || !told->freed || !told->stretch) && !told->freed_in_backward && !told->passed_over;
    const uint64_t *kind = may_be_known ? ss_map_get(&rules->kinds, kind_of(told->block)) : NULL;
    if (kind && ss_owner_is_model_state(*kind) && !is_gathered_weight(told, *kind))
        return (ss_owner)*kind;
    if (communicates)
        return SS_OWNER_COMMUNICATION;
    return by_phase(rules, told, !kind && !told->passed_over);
}

ss_owner ss_owner_rules_judge(ss_owner_rules *rules, const ss_block *block, const ss_life *life, ss_fate fate,
                              bool *may_have_leaked)
{
    story told = tell(rules, block, life, fate);
    ss_owner owner = decide(rules, &told);
    *may_have_leaked = could_be_leaked(rules, &told, owner);
    return owner;
}

void ss_owner_rules_release(ss_owner_rules *rules)
{
    ss_phase_clock_release(&rules->clock);
    ss_vec_release(&rules->hints.known);
    ss_map_release(&rules->kinds);
    ss_map_release(&rules->input_sites);
    ss_map_release(&rules->named_blocks);
}
