/* block_events.h - enters an allocation or a free in the ledger, and writes its event.
 *
 * Call these under the state lock, with room made, and commit afterwards. */
#ifndef SS_RECORD_BLOCK_EVENTS_H
#define SS_RECORD_BLOCK_EVENTS_H

#include "record/encoder.h"

static inline void ss_put_block_id(ss_encoder *encoder, ss_pen *pen, uint64_t id)
{
    ss_put_signed(encoder, (int64_t)(id - pen->block_id));
    pen->block_id = id;
}

SS_INLINE uint32_t *ss_block_link(const ss_session *session, ss_block_fact fact)
{
    return ss_ledger_link(&session->ledger, fact.device, fact.address, fact.origin == SS_ORIGIN_SEGMENT);
}

/* Does nothing for an address that is not live. */
SS_INLINE void ss_write_free(ss_session *session, ss_pen *pen, ss_block_fact fact, int64_t now)
{
    uint32_t *link = ss_block_link(session, fact);
    if (SS_UNLIKELY(!link))
        return;
    uint64_t id = ss_ledger_remove(&session->ledger, link);
    unsigned opcode = fact.reserved >= 0 ? SS_OP_FREE_RESERVED : SS_OP_FREE;
    ss_encoder encoder = ss_open_event(pen, opcode, ss_state_time(session, pen, now));
    ss_put_block_id(&encoder, pen, id);
    if (fact.reserved >= 0)
        ss_put(&encoder, (uint64_t)fact.reserved);
    ss_close_event(pen, encoder);
}

/* By value, so that a caller's pen can stay in registers. */
static SS_RARE __attribute__((unused)) ss_pen ss_write_unseen_free(ss_session *session, ss_pen pen, ss_block_fact fact, int64_t now)
{
    ss_write_free(session, &pen, fact, now);
    return pen;
}

static SS_RARE __attribute__((unused)) void ss_fail_for_memory(ss_session *session)
{
    ss_session_fail(session, &(ss_error){"out of memory"});
}

/* Writes a free first if the address is live. */
SS_INLINE void ss_write_alloc(ss_session *session, ss_pen *pen, ss_block_fact fact, uint32_t stack, int64_t now)
{
    if (SS_UNLIKELY(ss_block_link(session, fact)))
        *pen = ss_write_unseen_free(session, *pen, fact, now);
    int64_t birth = ss_state_time(session, pen, now);
    uint64_t id = ss_ledger_add(&session->ledger, fact, stack, birth);
    if (SS_UNLIKELY(!id)) {
        ss_fail_for_memory(session);
        return;
    }
    bool plain = !fact.device && fact.origin == SS_ORIGIN_ALLOCATOR && fact.reserved < 0;
    ss_encoder encoder = ss_open_event(pen, plain ? SS_OP_ALLOC : SS_OP_ALLOC_ANY, birth);
    ss_put_block_id(&encoder, pen, id);
    ss_put(&encoder, (uint64_t)fact.bytes);
    ss_put(&encoder, stack);
    ss_put_address(&encoder, pen, fact.address);
    if (!plain) {
        ss_put(&encoder, fact.device);
        ss_put(&encoder, fact.origin);
        ss_put_signed(&encoder, fact.reserved);
    }
    ss_close_event(pen, encoder);
}

#endif
