/* losses.h - how a capture says what its recorder could not keep. */
#ifndef SS_CAPTURE_LOSSES_H
#define SS_CAPTURE_LOSSES_H

#include "capture/format.h"

typedef enum ss_loss {
    SS_LOSS_EVENTS,
    SS_LOSS_STEPS,
    SS_LOSS_NAMES,
    SS_LOSS_BLOCKS,
    SS_LOSS_DEPTH,
    SS_LOSS_COUNT
} ss_loss;

/* Why a write first failed. Alone, it does not say that anything was lost. */
#define SS_PROPERTY_WRITE_FAILURE "write_failure"

/* The property that is present after such a loss. */
static inline const char *ss_loss_property(ss_loss loss)
{
    static const char *const keys[SS_LOSS_COUNT] = {"lost_events", "lost_steps", "lost_names", "lost_blocks",
                                                    "lost_depth"};
    return keys[loss];
}

#define SS_HAS_LAST_COMMIT (UINT64_C(1) << 32)

/* How much of a chunk may be used: nothing that came after other events were lost. */
static inline uint32_t ss_chunk_commit(const ss_chunk *chunk)
{
    return chunk->last_commit & SS_HAS_LAST_COMMIT ? (uint32_t)chunk->last_commit : atomic_load(&chunk->commit);
}

#endif
