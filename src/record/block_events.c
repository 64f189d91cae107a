#include "record/block_events.h"

ss_pen ss_write_unseen_free(ss_session *session, ss_pen pen, const ss_block_fact *successor, int64_t now)
{
    ss_write_free(session, &pen, *successor, now);
    return pen;
}
