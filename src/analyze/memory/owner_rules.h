/* owner_rules.h - from the life of one block to its owner. Only for owners.c. */
#ifndef SS_ANALYZE_MEMORY_OWNER_RULES_H
#define SS_ANALYZE_MEMORY_OWNER_RULES_H

#include "analyze/memory/stack_hints.h"
#include "analyze/memory/stretches.h"
#include "model/owner_log.h"

enum { SS_NO_STRETCH = INT32_MAX }; /* born on a thread that does not train, or in a part that is missing */

/* A record that has no phases, such as a snapshot, still shows where one gives way to another: by its stacks. */
typedef struct ss_turns {
    uint32_t count, updates;
} ss_turns;

/* What is kept of a block while it lives. */
typedef struct ss_life {
    uint64_t place;       /* in the owner log */
    uint64_t operator_id; /* the outermost one that it was born in, or 0 */
    uint32_t stretch, thread;
    uint32_t censuses_before;
    ss_turns turns_before;
    bool in_collective, in_node;
    bool is_cut; /* lost from view at a gap */
} ss_life;

typedef struct ss_fate {
    ss_time death; /* INT64_MAX when it was not seen to be freed */
    bool inside_operator;
} ss_fate;

typedef struct ss_owner_rules {
    const ss_process *process;
    ss_phase_clock clock;
    ss_stack_hints hints;
    ss_map kinds;        /* what earlier blocks of a site and size turned out to be */
    ss_map input_sites;  /* by stack and device */
    ss_map named_blocks; /* the latest block of each owner and name */
    uint32_t censuses;   /* so far */
    bool stated;         /* the record has some */
    bool has_updates;
    bool counts_turns;
    uint8_t turn_phase;
    ss_turns turns;
} ss_owner_rules;

/* Call it first. */
void ss_owner_rules_start(ss_owner_rules *rules);
/* For what shows that a phase is going on. */
void ss_owner_rules_see_turn(ss_owner_rules *rules, ss_phase phase);

/* Each returns false when memory runs out. */
bool ss_owner_rules_see_birth(ss_owner_rules *rules, const ss_block *block, ss_life *life);
bool ss_owner_rules_see_tag(ss_owner_rules *rules, const ss_block *block, const ss_life *life);
/* For each block that was alive at a census. */
bool ss_owner_rules_see_census(ss_owner_rules *rules, const ss_block *block, const ss_life *life);

/* Call it as the block dies, because the rules use the current phase. */
ss_owner ss_owner_rules_judge(ss_owner_rules *rules, const ss_block *block, const ss_life *life, ss_fate fate,
                              bool *may_have_leaked);
void ss_owner_rules_release(ss_owner_rules *rules);

#endif
