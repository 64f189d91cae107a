#include "analyze/leaks/growth.h"

#include "base/hash.h"
#include "model/stack.h"

uint64_t ss_leaking_site_key(const ss_process *process, ss_stack stack, ss_device device)
{
    return ss_hash_pair((uintptr_t)process, ss_map_key(ss_stack_without_label(process, stack), device));
}

bool ss_leaks_has_site(const ss_leaks *leaks, const ss_process *process, ss_stack stack, ss_device device)
{
    return ss_map_get(&leaks->sites, ss_leaking_site_key(process, stack, device));
}

static int by_rate(const void *left, const void *right)
{
    const ss_growth_line *a = left;
    const ss_growth_line *b = right;
    int order = SS_COMPARE(b->bytes_per_step, a->bytes_per_step);
    order = order ? order : SS_COMPARE(a->frame ? a->frame->line : 0, b->frame ? b->frame->line : 0);
    return order ? order : SS_COMPARE(a->stack, b->stack);
}

void ss_growth_sort_lines(ss_growth *growth)
{
    ss_vec_sort(&growth->lines, by_rate);
}

static void release_growths(ss_growths *growths)
{
    SS_VEC_EACH (ss_growth, growth, growths)
        ss_vec_release(&growth->lines);
    ss_vec_release(growths);
}

void ss_leaks_release(ss_leaks *leaks)
{
    release_growths(&leaks->leaks);
    release_growths(&leaks->growth);
    ss_map_release(&leaks->sites);
    ss_map_release(&leaks->host_rates);
    ss_doubts_release(&leaks->doubts);
    ss_arena_release(&leaks->arena);
}
