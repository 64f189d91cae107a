#include "record/store/block_events.h"

ss_write_position ss_write_unseen_free(ss_state *state, ss_write_position position, const ss_block_fact *successor,
                                       int64_t now)
{
    ss_write_free(state, &position, *successor, now);
    return position;
}
