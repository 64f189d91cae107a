#include "record/backlog.h"

#include "record/block_events.h"

/* An allocation and the unseen free before it, with every number at its longest. */
enum { ROOM_PER_BLOCK = 64 };
enum { FEWEST_PLACES = 128 };

typedef struct young_block {
    uint64_t address, id;
    int64_t birth;
    uint32_t bytes, stack;
} young_block;

/* Most blocks are freed in the backlog that allocated them, and need never enter the ledger. So only one that
 * outlives it shows that an older block at its address was freed unseen. */
typedef struct nursery {
    uint64_t in_use; /* a bit for each */
    young_block blocks[64];
} nursery;

static inline unsigned place_in_nursery(uint64_t address)
{
    return ss_ledger_hash(address) >> 26;
}

SS_INLINE void enter_in_ledger(ss_session *session, ss_pen *pen, const young_block *block)
{
    ss_block_fact fact = {.address = block->address, .bytes = block->bytes, .reserved = -1};
    if (SS_UNLIKELY(ss_block_link(session, fact)))
        *pen = ss_write_unseen_free(session, *pen, &(ss_block_fact){.address = fact.address, .reserved = -1}, 0);
    if (SS_UNLIKELY(!ss_ledger_insert(&session->ledger, fact, block->id, block->stack, block->birth)))
        ss_session_fail_for_memory(session);
}

SS_INLINE void write_alloc(ss_session *session, ss_pen *pen, ss_device_total *total, nursery *young, ss_block_fact fact,
                           uint32_t stack, int64_t now)
{
    unsigned place = place_in_nursery(fact.address);
    if (young->in_use >> place & 1)
        enter_in_ledger(session, pen, &young->blocks[place]);
    young->in_use |= UINT64_C(1) << place;
    uint64_t id = ++session->ledger.last_id;
    int64_t birth = ss_state_time(session, pen, now);
    young->blocks[place] = (young_block){fact.address, id, birth, (uint32_t)fact.bytes, stack};
    ss_device_total_raise(total, fact.bytes, birth);
    ss_encode_alloc(pen, id, fact, stack, birth);
}

SS_INLINE void write_free(ss_session *session, ss_pen *pen, ss_device_total *total, nursery *young, ss_block_fact fact,
                          int64_t now)
{
    unsigned place = place_in_nursery(fact.address);
    const young_block *block = &young->blocks[place];
    if ((young->in_use >> place & 1) && block->address == fact.address) {
        young->in_use &= ~(UINT64_C(1) << place);
        total->bytes -= block->bytes;
        ss_encode_free(pen, block->id, -1, ss_state_time(session, pen, now));
    } else {
        ss_write_free(session, pen, fact, now);
    }
}

SS_HOT void ss_backlog_write(ss_session *session)
{
    ss_backlog *backlog = &session->backlog;
    ss_device_total *total = ss_ledger_total(&session->ledger, 0);
    if (SS_UNLIKELY(!total)) {
        ss_session_fail_for_memory(session);
        return;
    }
    const ss_clock_line *line = atomic_load_explicit(&session->clock.line, memory_order_acquire);
    ss_pen pen = backlog->pen;
    nursery young;
    young.in_use = 0;
    ss_waiting_block *block = backlog->unwritten;
    for (uint64_t address; (address = atomic_load_explicit(&block->address, memory_order_acquire)); block++) {
        atomic_store_explicit(&block->address, 0, memory_order_relaxed);
        ss_block_fact fact = {.address = address, .bytes = block->bytes, .reserved = -1};
        int64_t time = ss_clock_line_at(line, block->ticks);
        if (fact.bytes)
            write_alloc(session, &pen, total, &young, fact, block->stack, time);
        else
            write_free(session, &pen, total, &young, fact, time);
    }
    for (; young.in_use; young.in_use &= young.in_use - 1)
        enter_in_ledger(session, &pen, &young.blocks[__builtin_ctzll(young.in_use)]);
    ss_commit(&pen);
    backlog->unwritten = block;
    backlog->pen = pen;
}

SS_HOT void ss_backlog_close(ss_writer *writer)
{
    ss_session *session = writer->session;
    ss_lock_state(session);
    session->backlog.is_open = false;
    writer->pen = session->backlog.pen;
    ss_unlock_state(session);
    writer->next_waiting = writer->end_of_waiting = NULL;
}

SS_HOT bool ss_backlog_open(ss_writer *writer)
{
    ss_session *session = writer->session;
    if (writer->depth || atomic_load_explicit(&session->native_depth, memory_order_relaxed) ||
        !atomic_load_explicit(&session->clock.line, memory_order_relaxed) ||
        !ss_make_room(writer, FEWEST_PLACES * (size_t)ROOM_PER_BLOCK))
        return false;
    ss_backlog *backlog = &session->backlog;
    ss_lock_state(session);
    if (!backlog->is_open) {
        backlog->is_open = true;
        backlog->pen = writer->pen;
        backlog->unwritten = writer->next_waiting = backlog->blocks;
        writer->end_of_waiting =
            backlog->blocks + SS_MIN(ss_pen_room(&writer->pen) / ROOM_PER_BLOCK, (size_t)SS_BACKLOG_SIZE);
    }
    ss_unlock_state(session);
    return writer->next_waiting != NULL;
}
