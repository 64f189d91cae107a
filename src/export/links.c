#include "export/links.h"

#include "base/search.h"

enum { BITS = 2, PER_BYTE = 8 / BITS, THREAD_SHIFT = 48 };

static const uint64_t LAUNCH = UINT64_C(1) << 63;

static uint64_t autograd_key(uint32_t forward_thread, int64_t sequence)
{
    return (((uint64_t)forward_thread << THREAD_SHIFT) + (uint64_t)sequence + 1) & ~LAUNCH;
}

uint64_t ss_link_source_key(const ss_process *process, const ss_range *range)
{
    if (range->category == SS_CATEGORY_RUNTIME && range->correlation)
        return LAUNCH | range->correlation;
    if (range->category != SS_CATEGORY_OPERATOR || range->sequence < 0 || range->forward_thread ||
        range->thread >= process->threads.count || ss_starts_with(ss_text(process, range->name), "autograd::engine::"))
        return 0;
    return autograd_key(process->threads.items[range->thread].autograd_id, range->sequence);
}

bool ss_link_take(ss_map *sources, const ss_range *range, uint64_t *value)
{
    if (ss_is_device_work(range->category))
        return range->correlation && ss_map_remove(sources, LAUNCH | range->correlation, value);
    /* Foreign traces do not say which thread has which autograd id, so their operators are all under 0. */
    return range->category == SS_CATEGORY_BACKWARD_NODE && range->sequence >= 0 &&
           (ss_map_remove(sources, autograd_key(range->forward_thread, range->sequence), value) ||
            ss_map_remove(sources, autograd_key(0, range->sequence), value));
}

static bool set_flag(ss_links *links, uint64_t number, unsigned flag)
{
    if (!ss_vec_extend(links, number / PER_BYTE + 1))
        return false;
    links->items[number / PER_BYTE] |= (uint8_t)(flag << number % PER_BYTE * BITS);
    return true;
}

unsigned ss_links_flags(const ss_links *links, uint64_t number)
{
    if (number / PER_BYTE >= links->count)
        return 0;
    return links->items[number / PER_BYTE] >> number % PER_BYTE * BITS & ((1U << BITS) - 1);
}

/* Operators share a sequence number until one of them makes a node, so the last one with it is the source. */
static bool link_range(ss_links *links, ss_map *sources, const ss_process *process, const ss_open_range *span)
{
    uint64_t source;
    if (ss_link_take(sources, &span->range, &source))
        return set_flag(links, source, SS_LINK_LEAVES);
    uint64_t key = ss_link_source_key(process, &span->range);
    return !key || ss_map_set(sources, key, span->number);
}

ss_status ss_links_find(const ss_export_part *part, ss_links *links, ss_error *err)
{
    ss_pass *pass;
    SS_TRY(ss_pass_open(part, SS_WANT_RANGES, &pass, err));
    ss_map sources = {0};
    bool fits = true;
    for (const ss_event *event; fits && (event = ss_pass_next(pass));) {
        const ss_open_range *span = ss_pass_span(pass);
        if (event->kind == SS_EVENT_BEGIN)
            fits = link_range(links, &sources, part->process, span);
        else if (event->kind == SS_EVENT_END && span->crossed)
            fits = set_flag(links, span->number, SS_LINK_CROSSES);
    }
    ss_map_release(&sources);
    SS_TRY(ss_pass_close(pass, err));
    return fits ? SS_OK : ss_fail_nomem(err);
}
