/* forward.h - charges backward work to the forward operator that caused it.
 *
 * A backward node runs under `loss.backward()` or with no Python stack at all, which says nothing about the model.
 * Its autograd number leads back to the forward operator, and so to a module and a line.
 * Set `process` and zero the rest. */
#ifndef SS_ANALYZE_FORWARD_H
#define SS_ANALYZE_FORWARD_H

#include "base/nesting.h"
#include "model/process.h"

typedef struct ss_forward_join {
    const ss_process *process;
    SS_VEC(struct ss_forward_thread) threads;
    SS_VEC(struct ss_forward_page) pages; /* a ring */
    uint64_t pages_made;
    ss_map page_index, newest_pages; /* serial numbers: by thread and number, and by number alone */
    ss_map autograd_threads;         /* one more than the thread, by autograd's id for it */
    uint32_t latest_thread;
    ss_nesting nodes;
    bool out_of_memory;
} ss_forward_join;

void ss_forward_join_see_numbered_(ss_forward_join *join, const ss_event *event);
ss_stack ss_forward_join_stack_in_node_(const ss_forward_join *join, uint32_t thread, ss_stack own);

/* Takes every event of the process in order; only BEGIN and END matter. It remembers the latest two million
 * forward operators, so that its memory grows neither with the run nor with its threads. */
static inline void ss_forward_join_see(ss_forward_join *join, const ss_event *event)
{
    if (event->kind <= SS_EVENT_END && event->range.sequence >= 0 && event->range.category <= SS_CATEGORY_BACKWARD_NODE)
        ss_forward_join_see_numbered_(join, event);
}

/* The forward operator's stack while the thread is inside a backward node that has one; otherwise `own`. */
static inline ss_stack ss_forward_join_stack(const ss_forward_join *join, uint32_t thread, ss_stack own)
{
    return join->nodes.count ? ss_forward_join_stack_in_node_(join, thread, own) : own;
}

/* Fails when memory ran out on the way. */
ss_status ss_forward_join_release(ss_forward_join *join, ss_error *err);

#endif
