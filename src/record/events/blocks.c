#include "record/events/blocks.h"

#include "capture/statements.h"
#include "record/events/native_stack.h"
#include "record/events/notes.h"
#include "record/events/watch.h"
#include "record/store/block_events.h"
#include "record/thread/buffering.h"

SS_INLINE bool record_block(ss_writer *writer, ss_block_fact fact, bool replaces)
{
    ss_recording *recording = writer->recording;
    ss_ledger_prefetch(&recording->state.ledger, fact.address);
    uint32_t stack = fact.origin == SS_ORIGIN_EARLIER ? 0 : ss_writer_stack(writer);
    unsigned native_depth = atomic_load_explicit(&recording->native_depth, memory_order_relaxed);
    if (SS_UNLIKELY(native_depth) && fact.origin != SS_ORIGIN_EARLIER)
        stack = ss_native_stack(&recording->definitions, stack, native_depth);
    bool recorded = ss_make_room(writer, 2 * (size_t)SS_EVENT_ROOM);
    if (SS_LIKELY(recorded)) {
        int64_t now = writer->innermost->name.only_allocates ? writer->position.time : ss_clock_now(&recording->clock);
        ss_lock_state(recording);
        recorded = replaces || !ss_block_link(&recording->state, fact);
        if (recorded)
            ss_write_alloc(&recording->state, &writer->position, fact, stack, now);
        ss_commit(&writer->position);
        ss_unlock_state(recording);
    }
    return recorded;
}

SS_INLINE void record_free(ss_writer *writer, ss_block_fact fact)
{
    if (SS_UNLIKELY(!ss_make_room(writer, SS_EVENT_ROOM)))
        return;
    ss_recording *recording = writer->recording;
    int64_t now = ss_clock_now(&recording->clock);
    ss_lock_state(recording);
    ss_write_free(&recording->state, &writer->position, fact, now);
    ss_commit(&writer->position);
    ss_unlock_state(recording);
}

static bool record_any_block(const ss_block_fact *fact, bool replaces)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return false;
    bool recorded = record_block(writer, *fact, replaces);
    ss_writer_leave(writer);
    return recorded;
}

void ss_record_alloc(const ss_block_fact *fact)
{
    record_any_block(fact, true);
}

bool ss_record_adopt(const ss_block_fact *fact)
{
    return record_any_block(fact, false);
}

void ss_record_free(const ss_block_fact *fact)
{
    if (!fact->device)
        ss_tell_watches_of_free(fact->address);
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return;
    record_free(writer, *fact);
    ss_writer_leave(writer);
}

static inline bool starts_buffering(ss_writer *writer)
{
    return writer->may_buffer && ss_start_buffering(writer);
}

SS_HOT void ss_write_cpu_alloc(uint64_t address, size_t bytes)
{
    ss_writer *writer = ss_writer_enter();
    if (SS_UNLIKELY(!writer))
        return;
    if (SS_UNLIKELY(ss_is_bufferable(bytes) && starts_buffering(writer)))
        ss_buffer_block(writer, address, bytes);
    else
        record_block(writer, (ss_block_fact){.address = address, .bytes = (int64_t)bytes, .reserved = -1}, true);
    ss_writer_leave(writer);
}

SS_HOT void ss_write_cpu_free(uint64_t address)
{
    ss_writer *writer = ss_writer_enter();
    if (SS_UNLIKELY(!writer))
        return;
    if (SS_UNLIKELY(starts_buffering(writer)))
        ss_buffer_block(writer, address, 0);
    else
        record_free(writer, (ss_block_fact){.address = address, .reserved = -1});
    ss_writer_leave(writer);
}

void ss_record_oom(const ss_block_fact *fact)
{
    if (ss_is_recording())
        ss_record_note(SS_NOTE_ROOM, "", 0, fact->device ? -1 : ss_usage_room());
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return;
    uint32_t stack = ss_writer_stack(writer);
    if (ss_make_room(writer, SS_EVENT_ROOM)) {
        ss_recording *recording = writer->recording;
        int64_t now = ss_clock_now(&recording->clock);
        ss_lock_state(recording);
        ss_encoder encoder =
            ss_open_event(&writer->position, SS_OP_OOM, ss_state_time(&recording->state, &writer->position, now));
        ss_put(&encoder, (uint64_t)fact->bytes);
        ss_put(&encoder, stack);
        ss_put(&encoder, fact->device);
        ss_put_signed(&encoder, fact->reserved);
        ss_commit_event(&writer->position, encoder);
        ss_unlock_state(recording);
    }
    ss_writer_leave(writer);
}

static void write_tag(ss_writer *writer, ss_live_block *block, ss_owner owner, ss_name label)
{
    bool yields = owner == SS_OWNER_OTHER || (owner == SS_OWNER_INPUT && block->owner != SS_OWNER_OTHER);
    uint8_t new_owner = yields ? block->owner : (uint8_t)owner;
    ss_name new_label = label ? label : block->label;
    if (new_owner == block->owner && new_label == block->label)
        return;
    block->owner = new_owner;
    block->label = new_label;
    int64_t time = ss_state_time(&writer->recording->state, &writer->position, ss_clock_now(&writer->recording->clock));
    ss_encoder encoder = ss_open_event(&writer->position, SS_OP_TAG, time);
    ss_put_block_id(&encoder, &writer->position, block->id);
    ss_put(&encoder, new_owner);
    ss_put(&encoder, new_label);
    ss_commit_event(&writer->position, encoder);
}

bool ss_record_tag(ss_device device, uint64_t address, ss_owner owner, const char *label)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return false;
    ss_recording *recording = writer->recording;
    ss_name name = label ? ss_define_name(&recording->definitions, label, strlen(label)) : 0;
    ss_live_block *block = NULL;
    if (ss_make_room(writer, SS_EVENT_ROOM)) {
        ss_lock_state(recording);
        block = ss_ledger_find(&recording->state.ledger, device, address, false);
        if (block)
            write_tag(writer, block, owner, name);
        ss_unlock_state(recording);
    }
    ss_writer_leave(writer);
    return block != NULL;
}
