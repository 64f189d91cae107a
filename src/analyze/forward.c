#include "analyze/forward.h"

#include "base/hash.h"
#include "model/stack.h"

enum { PER_PAGE = 32, MOST_PAGES = 1 << 16, MOST_RIVALS = 64 };

/* One thread's forward operators with neighbouring sequence numbers. Pages have serial numbers, from 1. */
typedef struct ss_forward_page {
    uint64_t number; /* sequence / PER_PAGE */
    uint64_t rival;  /* the page with the same number that another thread made before */
    uint32_t thread;
    uint32_t present; /* a bit for each operator */
    ss_stack stacks[PER_PAGE];
} page;

typedef struct open_node {
    ss_nested nested;
    ss_stack forward, own;
} open_node;

typedef struct ss_forward_thread {
    uint64_t page;  /* the last that was written, */
    ss_time latest; /* and when */
} ss_forward_thread;

static bool is_backward(const ss_process *process, const ss_range *range)
{
    return range->forward_thread || range->category == SS_CATEGORY_BACKWARD_NODE ||
           ss_starts_with(ss_text(process, range->name), "autograd::engine::evaluate_function");
}

static uint32_t autograd_id(const ss_forward_join *join, uint32_t thread)
{
    return thread < join->process->threads.count ? join->process->threads.items[thread].autograd_id : 0;
}

/* NULL for 0, and for a page that has been overwritten. */
static page *page_at(const ss_forward_join *join, uint64_t serial)
{
    return serial && join->pages_made - serial < MOST_PAGES ? &join->pages.items[(serial - 1) % MOST_PAGES] : NULL;
}

static uint64_t find_page(const ss_forward_join *join, uint32_t thread, uint64_t number)
{
    uint64_t serial = join->threads.items[thread].page;
    const page *last = page_at(join, serial);
    return last && last->number == number ? serial : ss_map_value(&join->page_index, ss_hash_pair(thread, number));
}

/* Returns its serial number, or 0 when memory runs out. */
static uint64_t add_page(ss_forward_join *join, uint32_t thread, uint64_t number)
{
    uint64_t serial = join->pages_made + 1;
    const page *oldest = serial > MOST_PAGES ? page_at(join, serial - MOST_PAGES) : NULL;
    if (oldest) {
        ss_map_remove(&join->page_index, ss_hash_pair(oldest->thread, oldest->number), NULL);
        if (ss_map_value(&join->newest_pages, oldest->number) == serial - MOST_PAGES)
            ss_map_remove(&join->newest_pages, oldest->number, NULL);
    }
    uint64_t *indexed = ss_map_put(&join->page_index, ss_hash_pair(thread, number));
    uint64_t *newest = ss_map_put(&join->newest_pages, number);
    uint64_t *named = ss_map_put(&join->autograd_threads, autograd_id(join, thread));
    if (!indexed || !newest || !named || (!oldest && !ss_vec_add(&join->pages)))
        return 0;
    join->pages.items[join->pages_made++ % MOST_PAGES] = (page){number, *newest, thread};
    *named = *named ? *named : (uint64_t)thread + 1;
    return *indexed = *newest = serial;
}

/* An operator that makes no node leaves the number to the next one, so the last holder of a number is its owner. */
static bool remember(ss_forward_join *join, const ss_range *range)
{
    if (!ss_vec_extend(&join->threads, (size_t)range->thread + 1))
        return false;
    uint64_t sequence = (uint64_t)range->sequence;
    uint64_t serial = find_page(join, range->thread, sequence / PER_PAGE);
    serial = serial ? serial : add_page(join, range->thread, sequence / PER_PAGE);
    page *own = page_at(join, serial);
    if (!own)
        return false;
    own->stacks[sequence % PER_PAGE] = range->stack;
    own->present |= UINT32_C(1) << sequence % PER_PAGE;
    join->threads.items[range->thread] = (ss_forward_thread){serial, range->begin};
    join->latest_thread = range->thread;
    return true;
}

static bool holds(const page *candidate, uint64_t sequence)
{
    return candidate && candidate->present >> sequence % PER_PAGE & 1;
}

/* Of the two pages, the one whose operator is more likely the node's. Either may be NULL. */
static const page *likelier(const ss_forward_join *join, const ss_range *node, const page *best, const page *other)
{
    if (!holds(other, (uint64_t)node->sequence))
        return best;
    uint32_t id = autograd_id(join, other->thread);
    if (id && node->forward_thread && id != node->forward_thread)
        return best;
    return !best || join->threads.items[other->thread].latest > join->threads.items[best->thread].latest ? other : best;
}

/* Foreign traces do not say which thread has which autograd id. There the latest thread that has the number wins. */
static ss_stack recall(const ss_forward_join *join, const ss_range *node)
{
    if (!join->pages_made)
        return 0;
    uint64_t sequence = (uint64_t)node->sequence;
    uint64_t number = sequence / PER_PAGE;
    uint64_t named = node->forward_thread ? ss_map_value(&join->autograd_threads, node->forward_thread) : 0;
    const page *best = named ? page_at(join, find_page(join, (uint32_t)named - 1, number)) : NULL;
    if (holds(best, sequence))
        return best->stacks[sequence % PER_PAGE];
    best = likelier(join, node, NULL, page_at(join, find_page(join, join->latest_thread, number)));
    const page *rival = page_at(join, ss_map_value(&join->newest_pages, number));
    for (int tried = 0; rival && tried < MOST_RIVALS; tried++, rival = page_at(join, rival->rival))
        best = likelier(join, node, best, rival);
    return best ? best->stacks[sequence % PER_PAGE] : 0;
}

static bool begin_numbered(ss_forward_join *join, const ss_range *range)
{
    if (!is_backward(join->process, range))
        return remember(join, range);
    open_node *node = ss_nesting_push(&join->nodes, range->thread, range->id, sizeof *node);
    if (node)
        *node = (open_node){node->nested, recall(join, range), range->stack};
    return node;
}

/* The nodes inside it end with it. */
static void end_numbered(ss_forward_join *join, const ss_range *range)
{
    open_node *node = join->nodes.count ? ss_nesting_find(&join->nodes, range->thread, range->id) : NULL;
    for (open_node *inner; node; node = inner) {
        inner = ss_nesting_inner(&join->nodes, node);
        ss_nesting_remove(&join->nodes, node);
    }
}

void ss_forward_join_see_numbered_(ss_forward_join *join, const ss_event *event)
{
    const ss_range *range = &event->range;
    if (event->kind == SS_EVENT_BEGIN && !(range->flags & SS_RANGE_ASYNC))
        join->out_of_memory |= !begin_numbered(join, range);
    else if (event->kind == SS_EVENT_END)
        end_numbered(join, range);
}

ss_stack ss_forward_join_stack_in_node_(const ss_forward_join *join, uint32_t thread, ss_stack own)
{
    const open_node *node = ss_nesting_innermost(&join->nodes, thread);
    if (!node)
        return own;
    /* A module called inside a node is being recomputed for a checkpoint, and answers for itself. */
    bool recomputed =
        own != node->own && ss_stack_module(join->process, own) != ss_stack_module(join->process, node->own);
    return node->forward && !recomputed ? node->forward : own;
}

ss_status ss_forward_join_release(ss_forward_join *join, ss_error *err)
{
    join->out_of_memory |= join->nodes.out_of_memory;
    ss_nesting_release(&join->nodes);
    ss_map_release(&join->autograd_threads);
    ss_map_release(&join->newest_pages);
    ss_map_release(&join->page_index);
    ss_vec_release(&join->pages);
    ss_vec_release(&join->threads);
    return join->out_of_memory ? ss_fail_nomem(err) : SS_OK;
}
