/* Which growing sites have one cause. A leader looks only at those that share its holder, its line or its pace. */
#include "analyze/leaks/groups.h"

int ss_chain_name_length(const char *chain)
{
    const char *arrow = strstr(chain, " -> ");
    const char *facts = strstr(chain, " (");
    const char *end = arrow && (!facts || arrow < facts) ? arrow : facts;
    return (int)(end ? (size_t)(end - chain) : strlen(chain));
}

/* Attributes of one class, as a cache's keys and values; or like containers of one scope, as inputs and targets. */
static bool are_siblings(const ss_holder *a, const ss_holder *b)
{
    size_t owner = strcspn(a->chain, ". [");
    if ((a->flags ^ b->flags) & SS_HOLDER_GRAPH)
        return false;
    if (a->chain[owner] == '.')
        return strncmp(a->chain, b->chain, owner + 1) == 0;
    const char *type = a->chain + ss_chain_name_length(a->chain);
    return b->chain[strcspn(b->chain, ". [")] != '.' && strcmp(a->context, b->context) == 0 &&
           llabs(a->items - b->items) <= 1 &&
           strncmp(type, b->chain + ss_chain_name_length(b->chain), strcspn(type, ",") + 1) == 0;
}

static bool may_share_cause(const ss_holder *a, const ss_holder *b)
{
    /* One graph can be entered from several variables, as an LSTM's two states, and its nodes hold things natively. */
    return (a->flags & SS_HOLDER_GRAPH && b->flags & (SS_HOLDER_GRAPH | SS_HOLDER_NATIVE)) || are_siblings(a, b);
}

static bool same_cause(const ss_growing_site *leader, const ss_growing_site *other)
{
    if (leader->verdict != other->verdict || leader->site->device != other->site->device)
        return false;
    const ss_holder *holder = &leader->snapshot.holder;
    if (leader->snapshot.note && other->snapshot.note && leader->trend.shape != SS_SHAPE_VARYING) {
        if (strcmp(holder->identity, other->snapshot.holder.identity) == 0)
            return true;
        if (!may_share_cause(holder, &other->snapshot.holder))
            return false;
    }
    /* With no holder to tell them apart, sites that grow in step are taken for one. */
    const ss_trend *a = &leader->trend;
    const ss_trend *b = &other->trend;
    bool in_step = a->period == b->period && llabs(a->first_step - b->first_step) <= a->period + 1;
    return a->shape == b->shape && (in_step || ss_line_key(leader->frame) == ss_line_key(other->frame));
}

static uint64_t key_of(const ss_growing_site *growing, char sort, uint64_t value)
{
    return ss_hash_pair(ss_map_key(growing->site->device, growing->verdict << 8 | (uint8_t)sort), value);
}

static uint64_t holder_key(const ss_growing_site *growing)
{
    return key_of(growing, 'h', ss_growing_site_holder(growing));
}

static uint64_t line_key(const ss_growing_site *growing)
{
    return key_of(growing, 'l', ss_hash_pair(growing->trend.shape, ss_line_key(growing->frame)));
}

/* Sites that grow in step began in the same stretch of steps, or in the one beside it. */
static uint64_t pace_key(const ss_growing_site *growing, int stretches_later)
{
    const ss_trend *trend = &growing->trend;
    int64_t stretch = trend->first_step / SS_MAX(trend->period + 1, 1) + stretches_later;
    return key_of(growing, 'p', ss_hash_pair(ss_map_key(trend->shape, (uint32_t)trend->period), (uint64_t)stretch));
}

bool ss_groups_start(ss_groups *groups, ss_leak_context *context)
{
    *groups = (ss_groups){.growing_sites = context->growing_sites.items};
    for (size_t i = 0; i < context->growing_sites.count; i++) {
        const ss_growing_site *growing = &groups->growing_sites[i];
        if (growing->verdict == SS_VERDICT_LEVEL)
            continue;
        if (!ss_vec_push(&groups->index, (ss_pair){line_key(growing), i}) ||
            !ss_vec_push(&groups->index, (ss_pair){pace_key(growing, 0), i}) ||
            (growing->snapshot.note && !ss_vec_push(&groups->index, (ss_pair){holder_key(growing), i})))
            return false;
    }
    return ss_pairs_sort(&groups->index);
}

static bool claim(ss_groups *groups, const ss_growing_site *leader, uint64_t key)
{
    size_t at = 0;
    for (ss_pairs_find(&groups->index, key, &at); at < groups->index.count && groups->index.items[at].key == key;
         at++) {
        ss_growing_site *other = &groups->growing_sites[groups->index.items[at].value];
        if (other->is_grouped || !same_cause(leader, other))
            continue;
        other->is_grouped = true;
        if (!ss_vec_push(&groups->members, other))
            return false;
    }
    return true;
}

static int in_order(const void *a, const void *b)
{
    return SS_COMPARE(*(const ss_growing_site *const *)a, *(const ss_growing_site *const *)b);
}

bool ss_groups_gather(ss_groups *groups, const ss_growing_site *leader)
{
    groups->members.count = 0;
    bool fits = claim(groups, leader, line_key(leader)) &&
                (!leader->snapshot.note || claim(groups, leader, holder_key(leader)));
    for (int later = -1; fits && later <= 1; later++)
        fits = claim(groups, leader, pace_key(leader, later));
    ss_vec_sort(&groups->members, in_order);
    return fits;
}

void ss_groups_release(ss_groups *groups)
{
    ss_vec_release(&groups->index);
    ss_vec_release(&groups->members);
}
