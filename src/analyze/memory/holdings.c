#include "analyze/memory/holdings.h"

#include "analyze/memory/owners.h"
#include "base/wrapping.h"
#include "capture/statements.h"
#include "model/stack.h"

typedef struct ss_block_place {
    ss_stack forward;    /* where the forward operator was, for a block born in its backward node; otherwise 0 */
    ss_name name, label; /* a block can get both, and carries only the later */
} block_place;

ss_block_places ss_block_places_start(ss_process *process)
{
    return (ss_block_places){
        .process = process, .join = {.process = process}, .stated = ss_owners_were_stated(process)};
}

/* After a node returns, the engine sums its results to the inputs' shapes, which is how a bias gets its gradient. */
static void follow_nodes(ss_block_places *places, const ss_event *event)
{
    ss_stack *latest = &places->latest_nodes.items[event->thread];
    if (event->range.category == SS_CATEGORY_BACKWARD_NODE)
        *latest = ss_forward_join_stack(&places->join, event->thread, 0);
    else if (*latest && ss_starts_with(ss_text(places->process, event->range.name), "autograd::engine"))
        *latest = 0;
}

static SS_APART void see_block(ss_block_places *places, const ss_event *event)
{
    const ss_block *block = &event->block;
    block_place *place = &places->blocks.items[block->slot];
    if (event->kind == SS_EVENT_FREE) {
        if (!(block->flags & SS_BLOCK_CUT))
            *place = (block_place){0};
        return;
    }
    if (event->kind == SS_EVENT_ALLOC && !(block->flags & SS_BLOCK_RESUMED) && block->owner != SS_OWNER_ACTIVATION)
        place->forward = ss_forward_join_stack(&places->join, event->thread, places->latest_nodes.items[event->thread]);
    if (block->label && places->stated && ss_text(places->process, block->label)[0] != SS_USER_LABEL_MARK)
        place->name = block->label;
    else if (block->label)
        place->label = block->label;
}

bool ss_block_places_see(ss_block_places *places, const ss_event *event)
{
    if (!ss_vec_extend(&places->latest_nodes, (size_t)event->thread + 1))
        return false;
    if (event->kind == SS_EVENT_END)
        follow_nodes(places, event);
    ss_forward_join_see(&places->join, event);
    if (event->kind < SS_EVENT_ALLOC || event->kind > SS_EVENT_TAG)
        return true;
    if (!ss_vec_extend(&places->blocks, (size_t)event->block.slot + 1))
        return false;
    see_block(places, event);
    return true;
}

ss_status ss_block_places_release(ss_block_places *places, ss_error *err)
{
    ss_vec_release(&places->blocks);
    ss_vec_release(&places->latest_nodes);
    SS_TRY(ss_forward_join_release(&places->join, err));
    return places->out_of_memory ? ss_fail_nomem(err) : SS_OK;
}

static ss_stack forward_stack(const ss_block_places *places, const ss_block *block)
{
    ss_stack forward = places->blocks.items[block->slot].forward;
    return forward ? forward : block->stack;
}

/* A file and a line, as one number. */
static uint64_t line_key(const ss_block_places *places, ss_user_frames *known, const ss_block *block)
{
    /* An accelerator's backward pass has no Python stack of its own. */
    bool has_own = block->stack && !block->device;
    ss_stack stack = has_own ? block->stack : forward_stack(places, block);
    return ss_line_key(ss_recall_user_frame(known, places->process, stack));
}

static ss_name module_of(const ss_block_places *places, const ss_block *block)
{
    const char *name = ss_text(places->process, places->blocks.items[block->slot].name);
    const char *last_dot = strrchr(name, '.');
    if (last_dot)
        return ss_process_intern(places->process, name, (size_t)(last_dot - name));
    return ss_stack_module(places->process, forward_stack(places, block));
}

static ss_name label_of(const ss_block_places *places, const ss_block *block)
{
    ss_name label = places->blocks.items[block->slot].label;
    const char *text = ss_text(places->process, label);
    if (text[0] == SS_USER_LABEL_MARK)
        return ss_process_intern(places->process, text + 1, strlen(text + 1));
    return label ? label : ss_stack_label(places->process, block->stack);
}

static void add_block(ss_block_places *places, ss_holding_list *list, ss_map *rows, uint64_t key, const ss_block *block)
{
    ss_name name = (ss_name)(key >> 32);
    ss_holding *holding =
        ss_vec_keyed(list, rows, key, (ss_holding){name ? ss_text(places->process, name) : NULL, (uint32_t)key});
    places->out_of_memory |= !holding;
    if (!holding)
        return;
    holding->bytes = ss_wrapping_add(holding->bytes, block->bytes);
    holding->owners.bytes[block->owner] = ss_wrapping_add(holding->owners.bytes[block->owner], block->bytes);
    holding->blocks++;
}

static int compare_holdings(const void *left, const void *right)
{
    const ss_holding *a = left;
    const ss_holding *b = right;
    if (a->bytes != b->bytes)
        return SS_COMPARE(b->bytes, a->bytes);
    int by_name = strcmp(a->name ? a->name : "", b->name ? b->name : "");
    return by_name ? by_name : SS_COMPARE(a->line, b->line);
}

void ss_holdings_take(ss_block_places *places, const ss_cursor *cursor, ss_device device, ss_holdings *out)
{
    *out = (ss_holdings){0};
    ss_user_frames lines = {0};
    ss_map rows[SS_GROUPING_COUNT] = {0};
    size_t count;
    const ss_block *blocks = ss_cursor_live_blocks(cursor, &count);
    for (size_t i = 0; i < count; i++) {
        const ss_block *block = &blocks[i];
        if (block->device != device || block->origin == SS_ORIGIN_SEGMENT)
            continue;
        const uint64_t keys[SS_GROUPING_COUNT] = {[SS_GROUP_LINE] = line_key(places, &lines, block),
                                                  [SS_GROUP_MODULE] = ss_map_key(module_of(places, block), 0),
                                                  [SS_GROUP_LABEL] = ss_map_key(label_of(places, block), 0)};
        for (size_t by = 0; by < SS_GROUPING_COUNT; by++)
            add_block(places, &out->groups[by], &rows[by], keys[by], block);
    }
    for (size_t by = 0; by < SS_GROUPING_COUNT; by++) {
        ss_vec_sort(&out->groups[by], compare_holdings);
        ss_map_release(&rows[by]);
    }
    ss_vec_release(&lines);
}

void ss_holdings_release(ss_holdings *holdings)
{
    for (size_t by = 0; by < SS_GROUPING_COUNT; by++)
        ss_vec_release(&holdings->groups[by]);
}

int64_t ss_by_owner_total(const ss_by_owner *owners)
{
    int64_t total = 0;
    for (size_t owner = 0; owner < SS_OWNER_COUNT; owner++)
        total = ss_wrapping_add(total, owners->bytes[owner]);
    return total;
}

size_t ss_by_owner_rank(const ss_by_owner *owners, ss_owner order[SS_OWNER_COUNT])
{
    size_t count = 0;
    for (int owner = 0; owner < SS_OWNER_COUNT; owner++) {
        if (owners->bytes[owner] <= 0)
            continue;
        size_t at = count++;
        for (; at && owners->bytes[order[at - 1]] < owners->bytes[owner]; at--)
            order[at] = order[at - 1];
        order[at] = owner;
    }
    return count;
}

const char *ss_owner_in_words(ss_owner owner)
{
    static const char *const words[SS_OWNER_COUNT] = {
        [SS_OWNER_OTHER] = "other",
        [SS_OWNER_PARAMETER] = "parameters",
        [SS_OWNER_BUFFER] = "buffers",
        [SS_OWNER_GRADIENT] = "gradients",
        [SS_OWNER_OPTIMIZER_STATE] = "optimizer state",
        [SS_OWNER_INPUT] = "inputs",
        [SS_OWNER_ACTIVATION] = "activations",
        [SS_OWNER_TEMPORARY] = "temporaries",
        [SS_OWNER_COMMUNICATION] = "communication",
        [SS_OWNER_LEAKED] = "leaked",
    };
    return words[owner];
}
