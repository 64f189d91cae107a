#include "record/events/growth.h"

#include "record/thread/writer.h"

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
    ss_recording *recording = writer->recording;
    bool first_check = !watch->count;
    ss_lock_state(recording);
    ss_ledger_settle(&recording->state.ledger);
    bool fits = ss_vec_extend(watch, recording->state.ledger.sites.count);
    for (size_t i = 1; fits && i < recording->state.ledger.sites.count; i++)
        update(&watch->items[i], &recording->state.ledger.sites.items[i], first_check);
    ss_unlock_state(recording);
    ss_writer_leave(writer);
    return fits;
}

ss_found_block ss_growth_find_block(ss_device device, uint64_t address)
{
    ss_found_block found = {0};
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return found;
    ss_lock_state(writer->recording);
    ss_ledger *ledger = &writer->recording->state.ledger;
    ss_ledger_settle(ledger);
    const ss_live_block *block = ss_ledger_find(ledger, device, address, false);
    if (block)
        found = (ss_found_block){block->id, block->bytes, ss_ledger_site_of(ledger, block)};
    ss_unlock_state(writer->recording);
    ss_writer_leave(writer);
    return found;
}
