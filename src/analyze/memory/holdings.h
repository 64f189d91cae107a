/* holdings.h - the blocks that are alive on one device at one moment, by owner, source line, module and label. */
#ifndef SS_ANALYZE_MEMORY_HOLDINGS_H
#define SS_ANALYZE_MEMORY_HOLDINGS_H

#include "analyze/forward.h"
#include "model/cursor.h"

typedef struct ss_by_owner {
    int64_t bytes[SS_OWNER_COUNT];
} ss_by_owner;

typedef enum ss_grouping { SS_GROUP_LINE, SS_GROUP_MODULE, SS_GROUP_LABEL, SS_GROUPING_COUNT } ss_grouping;

typedef struct ss_holding {
    const char *name; /* the file, module path or label, borrowed from the process; NULL for blocks that have none */
    uint32_t line;
    int64_t bytes, blocks;
    ss_by_owner owners;
} ss_holding;

typedef SS_VEC(ss_holding) ss_holding_list;

typedef struct ss_holdings {
    ss_holding_list groups[SS_GROUPING_COUNT]; /* each adds up to the total; largest first */
} ss_holdings;

/* Follows a pass, and keeps what a live block does not carry: its forward operator, its name and its label. */
typedef struct ss_block_places {
    ss_process *process;
    ss_forward_join join;
    SS_VEC(struct ss_block_place) blocks; /* by slot */
    SS_VEC(ss_stack) latest_nodes;        /* by thread: the forward operator of the node that the engine is finishing */
    bool stated;                          /* ss_owners_were_stated() */
    bool out_of_memory;
} ss_block_places;

ss_block_places ss_block_places_start(ss_process *process);
/* Takes every event of a cursor that has ranges and memory, or those that matter. False when memory runs out. */
bool ss_block_places_see(ss_block_places *places, const ss_event *event);

/* False for most ranges: those with no autograd number, other than a backward node and the engine's range around it. */
static inline bool ss_block_places_need(const ss_block_places *places, const ss_event *event)
{
    if (event->kind > SS_EVENT_END || event->range.sequence >= 0 || event->range.category == SS_CATEGORY_BACKWARD_NODE)
        return true;
    return event->kind == SS_EVENT_END && event->thread < places->latest_nodes.count &&
           places->latest_nodes.items[event->thread];
}

/* Fails when memory ran out on the way. */
ss_status ss_block_places_release(ss_block_places *places, ss_error *err);

/* Groups the cursor's live blocks. The caller releases `out`. */
void ss_holdings_take(ss_block_places *places, const ss_cursor *cursor, ss_device device, ss_holdings *out);
void ss_holdings_release(ss_holdings *holdings);

int64_t ss_by_owner_total(const ss_by_owner *owners);
/* Fills `order` with the owners that hold anything, largest first, and returns how many do. */
size_t ss_by_owner_rank(const ss_by_owner *owners, ss_owner order[SS_OWNER_COUNT]);
/* For sentences: "optimizer state", "activations". */
const char *ss_owner_in_words(ss_owner owner);

#endif
