#include "model/owner_log.h"

#include "base/file.h"
#include "base/search.h"

#include <unistd.h>

/* Half is spilled at a time, so that only blocks which outlive millions of others cost a write of their own. */
enum { MOST_IN_MEMORY = 4 << 20, SPILL_SIZE = MOST_IN_MEMORY / 2 };
enum { MAY_HAVE_LEAKED = 0x80 };
_Static_assert(SPILL_SIZE % sizeof((ss_owner_reader *)0)->page == 0, "the file holds whole pages");

static ss_status fail_to_use_file(ss_error *err)
{
    return ss_fail_errno(err, "cannot use a temporary file in %s (set TMPDIR to use another folder)",
                         ss_scratch_folder());
}

static ss_status spill(ss_owner_log *log, ss_error *err)
{
    if (!log->spilled && (log->file = ss_scratch_open()) < 0)
        return fail_to_use_file(err);
    log->spilled += SPILL_SIZE;
    if (!ss_file_write_all(log->file, log->recent.items, SPILL_SIZE))
        return fail_to_use_file(err);
    log->recent.count -= SPILL_SIZE;
    memmove(log->recent.items, log->recent.items + SPILL_SIZE, log->recent.count);
    return SS_OK;
}

ss_status ss_owner_log_add(ss_owner_log *log, uint64_t *place, ss_error *err)
{
    if (log->recent.count == MOST_IN_MEMORY)
        SS_TRY(spill(log, err));
    *place = log->spilled + log->recent.count;
    return ss_vec_push(&log->recent, SS_OWNER_OTHER) ? SS_OK : ss_fail_nomem(err);
}

ss_status ss_owner_log_set(ss_owner_log *log, uint64_t place, const ss_block *block, ss_owner owner,
                           bool may_have_leaked, ss_error *err)
{
    if (may_have_leaked && !ss_map_put(&log->sites, ss_map_key(block->stack, block->device)))
        return ss_fail_nomem(err);
    uint8_t byte = (uint8_t)(may_have_leaked ? owner | MAY_HAVE_LEAKED : owner);
    if (place >= log->spilled)
        log->recent.items[place - log->spilled] = byte;
    else if (pwrite(log->file, &byte, 1, (off_t)place) != 1)
        return fail_to_use_file(err);
    return SS_OK;
}

static uint8_t owner_of(const ss_owner_log *log, const ss_block *block, uint8_t byte)
{
    bool leaks = byte & MAY_HAVE_LEAKED && ss_map_value(&log->sites, ss_map_key(block->stack, block->device));
    return leaks ? SS_OWNER_LEAKED : byte & ~MAY_HAVE_LEAKED;
}

ss_status ss_owner_log_read(const ss_owner_log *log, ss_owner_reader *reader, ss_block *block, ss_error *err)
{
    uint64_t place = reader->next++;
    if (place >= log->spilled) {
        if (place - log->spilled < log->recent.count)
            block->owner = owner_of(log, block, log->recent.items[place - log->spilled]);
        return SS_OK;
    }
    size_t offset = place % sizeof reader->page;
    if (!offset && pread(log->file, reader->page, sizeof reader->page, (off_t)place) != (ssize_t)sizeof reader->page)
        return fail_to_use_file(err);
    block->owner = owner_of(log, block, reader->page[offset]);
    return SS_OK;
}

void ss_owner_log_release(ss_owner_log *log)
{
    if (log->spilled)
        close(log->file);
    ss_vec_release(&log->recent);
    ss_map_release(&log->sites);
    *log = (ss_owner_log){0};
}
