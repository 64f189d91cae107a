/* block_events.h - enters an allocation or a free in the ledger, and writes its event.
 *
 * Call these under the state lock, with room made, and commit afterwards. */
#ifndef SS_RECORD_STORE_BLOCK_EVENTS_H
#define SS_RECORD_STORE_BLOCK_EVENTS_H

#include "record/store/state.h"

static inline void ss_put_block_id(ss_encoder *encoder, ss_write_position *position, uint64_t id)
{
    ss_put_signed(encoder, (int64_t)(id - position->block_id));
    position->block_id = id;
}

SS_INLINE uint32_t *ss_block_link(const ss_state *state, ss_block_fact fact)
{
    return ss_ledger_link(&state->ledger, fact.device, fact.address, fact.origin == SS_ORIGIN_SEGMENT);
}

/* These two only write the event. */
SS_INLINE void ss_encode_free(ss_write_position *position, uint64_t id, int64_t reserved, int64_t time)
{
    ss_encoder encoder = ss_open_event(position, reserved >= 0 ? SS_OP_FREE_RESERVED : SS_OP_FREE, time);
    ss_put_block_id(&encoder, position, id);
    if (reserved >= 0)
        ss_put(&encoder, (uint64_t)reserved);
    ss_close_event(position, encoder);
}

SS_INLINE void ss_encode_alloc(ss_write_position *position, uint64_t id, ss_block_fact fact, uint32_t stack,
                               int64_t time)
{
    bool plain = !fact.device && fact.origin == SS_ORIGIN_ALLOCATOR && fact.reserved < 0;
    ss_encoder encoder = ss_open_event(position, plain ? SS_OP_ALLOC : SS_OP_ALLOC_ANY, time);
    ss_put_block_id(&encoder, position, id);
    ss_put(&encoder, (uint64_t)fact.bytes);
    ss_put(&encoder, stack);
    ss_put_address(&encoder, position, fact.address);
    if (!plain) {
        ss_put(&encoder, fact.device);
        ss_put(&encoder, fact.origin);
        ss_put_signed(&encoder, fact.reserved);
    }
    ss_close_event(position, encoder);
}

/* Does nothing for an address that is not live. */
SS_INLINE void ss_write_free(ss_state *state, ss_write_position *position, ss_block_fact fact, int64_t now)
{
    uint32_t *link = ss_block_link(state, fact);
    if (SS_LIKELY(link))
        ss_encode_free(position, ss_ledger_remove(&state->ledger, link), fact.reserved,
                       ss_state_time(state, position, now));
}

/* Frees a live block whose address has been allocated again. The write position is passed by value, so that the caller
 * can keep it in registers. */
SS_RARE ss_write_position ss_write_unseen_free(ss_state *state, ss_write_position position,
                                               const ss_block_fact *successor, int64_t now);

SS_INLINE void ss_write_alloc(ss_state *state, ss_write_position *position, ss_block_fact fact, uint32_t stack,
                              int64_t now)
{
    if (SS_UNLIKELY(ss_block_link(state, fact)))
        *position = ss_write_unseen_free(
            state, *position, &(ss_block_fact){fact.address, 0, fact.reserved, fact.device, fact.origin}, now);
    int64_t birth = ss_state_time(state, position, now);
    uint64_t id = ss_ledger_add(&state->ledger, fact, stack, birth);
    if (SS_LIKELY(id))
        ss_encode_alloc(position, id, fact, stack, birth);
    else
        ss_lose(state->losses, SS_LOSS_BLOCKS);
}

#endif
