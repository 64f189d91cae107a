#include "record/growth.h"

#include "record/writer.h"

static void update(ss_watched_site *watched, const ss_site *site, bool first_check)
{
    watched->stack = site->stack;
    watched->device = site->device;
    watched->bytes = site->bytes;
    watched->blocks = site->blocks;
    if (site->bytes <= watched->most_bytes)
        return;
    watched->highs += !first_check;
    watched->swells = site->blocks <= watched->blocks_at_most;
    watched->most_bytes = site->bytes;
    watched->blocks_at_most = site->blocks;
}

bool ss_growth_check(ss_growth_watch *watch)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return false;
    ss_session *session = writer->session;
    bool first_check = !watch->count;
    ss_lock_state(session);
    ss_ledger_settle(&session->ledger);
    bool fits = ss_vec_extend(watch, session->ledger.sites.count);
    for (size_t i = 1; fits && i < session->ledger.sites.count; i++)
        update(&watch->items[i], &session->ledger.sites.items[i], first_check);
    ss_unlock_state(session);
    ss_writer_leave(writer);
    return fits;
}

ss_found_block ss_growth_find_block(ss_device device, uint64_t address)
{
    ss_found_block found = {0};
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return found;
    ss_lock_state(writer->session);
    ss_ledger *ledger = &writer->session->ledger;
    ss_ledger_settle(ledger);
    const ss_live_block *block = ss_ledger_find(ledger, device, address, false);
    if (block)
        found = (ss_found_block){block->id, block->bytes, ss_ledger_site_of(ledger, block)};
    ss_unlock_state(writer->session);
    ss_writer_leave(writer);
    return found;
}
