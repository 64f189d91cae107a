/* A buffer that was filled at one site and is refilled from another grows at the second as it shrinks at the first:
 * by as many bytes or, in a container that has yet to be refilled in full, by as many blocks. */
#include "analyze/leaks/context.h"
#include "base/pairs.h"

typedef SS_VEC(ss_growing_site *) growing_site_list;

/* What the sites of one device that shrank all through one window of steps have lost. Only the keys count. */
typedef struct losses {
    ss_pairs bytes, blocks;
} losses;

static bool ever_falls_twice(const ss_live_totals *levels)
{
    size_t falls = 0;
    for (size_t i = 1; i < levels->count; i++)
        falls += levels->items[i].blocks < levels->items[i - 1].blocks;
    return falls >= 2;
}

static int by_window(const void *left, const void *right)
{
    const ss_growing_site *a = *(ss_growing_site *const *)left;
    const ss_growing_site *b = *(ss_growing_site *const *)right;
    int order = SS_COMPARE(a->site->device, b->site->device);
    order = order ? order : SS_COMPARE(a->trend.first_step, b->trend.first_step);
    return order ? order : SS_COMPARE(a->trend.last_step, b->trend.last_step);
}

static bool find_losses(const growing_site_list *falling, const ss_growing_site *growing, losses *out)
{
    const ss_trend *trend = &growing->trend;
    out->bytes.count = out->blocks.count = 0;
    for (size_t i = 0; i < falling->count; i++) {
        const ss_site_series *site = falling->items[i]->site;
        ss_live_total before = ss_live_totals_at(&site->levels, trend->first_step);
        ss_live_total between = ss_live_totals_at(&site->levels, (trend->first_step + trend->last_step) / 2);
        ss_live_total after = ss_live_totals_at(&site->levels, trend->last_step);
        if (site->device != growing->site->device || before.blocks <= between.blocks || between.blocks <= after.blocks)
            continue;
        if (!ss_vec_push(&out->bytes, (ss_pair){(uint64_t)SS_MAX(before.bytes - after.bytes, 0)}) ||
            !ss_vec_push(&out->blocks, (ss_pair){(uint64_t)(before.blocks - after.blocks)}))
            return false;
    }
    return ss_pairs_sort(&out->bytes) && ss_pairs_sort(&out->blocks);
}

static bool has_key_between(const ss_pairs *sorted, double above, double below)
{
    size_t at = 0;
    ss_pairs_find(sorted, above < 0 ? 0 : (uint64_t)SS_MIN(above, 0x1p62) + 1, &at);
    return at < sorted->count && (double)sorted->items[at].key < below;
}

static bool is_refill(const ss_growing_site *growing, const losses *lost)
{
    const ss_trend *trend = &growing->trend;
    double gained = trend->bytes_per_step * (double)(trend->last_step - trend->first_step);
    double blocks = (double)(ss_live_totals_at(&growing->site->levels, trend->last_step).blocks -
                             ss_live_totals_at(&growing->site->levels, trend->first_step).blocks);
    const ss_holder *holder = &growing->snapshot.holder;
    bool has_older_items = holder->filled && SS_MAX(holder->items, holder->limit) > holder->filled + 1;
    return has_key_between(&lost->bytes, (1 - REFILL_MARGIN) * gained, (1 + REFILL_MARGIN) * gained) ||
           (has_older_items && has_key_between(&lost->blocks, blocks - REFILL_BLOCKS, blocks + REFILL_BLOCKS));
}

void ss_leak_find_refills(ss_leak_context *context)
{
    growing_site_list sites = {0};
    growing_site_list falling = {0};
    losses lost = {0};
    bool fits = true;
    SS_VEC_EACH (ss_growing_site, growing, &context->growing_sites) {
        if (growing->trend.shape == SS_SHAPE_GROWING)
            fits &= ss_vec_push(&sites, growing);
        if (ever_falls_twice(&growing->site->levels))
            fits &= ss_vec_push(&falling, growing);
    }
    ss_vec_sort(&sites, by_window);
    for (size_t i = 0; fits && i < sites.count; i++) {
        ss_growing_site *growing = sites.items[i];
        if (!i || by_window(&sites.items[i - 1], &sites.items[i]))
            fits = find_losses(&falling, growing, &lost);
        if (fits && is_refill(growing, &lost))
            growing->traits.set |= SS_REFILL;
    }
    context->out_of_memory |= !fits;
    ss_vec_release(&sites);
    ss_vec_release(&falling);
    ss_vec_release(&lost.bytes);
    ss_vec_release(&lost.blocks);
}
