#include "record/events/ranges.h"

#include "base/secrets.h"

enum {
    LONGEST_INLINE_NAME = 2048,
    SESSION_SHIFT = 44 /* the ids that callers get have the session's number in their high bits */
};

#define OWN_NUMBER(id) ((id) & ((UINT64_C(1) << SESSION_SHIFT) - 1))

typedef struct stored_name {
    ss_name defined;
    const char *text;
    size_t length;
} stored_name;

static stored_name prepare_name(ss_writer *writer, const char *text, size_t length)
{
    ss_name defined = length > LONGEST_INLINE_NAME ? ss_define_name(&writer->recording->definitions, text, length) : 0;
    return (stored_name){defined, text, defined ? 0 : SS_MIN(length, (size_t)LONGEST_INLINE_NAME)};
}

static SS_HOT void put_name(ss_encoder *encoder, stored_name name)
{
    ss_put_small(encoder, name.defined);
    if (name.defined)
        return;
    ss_put_small(encoder, name.length);
    if (name.length)
        memcpy(encoder->pattern, name.text, name.length);
    encoder->pattern += name.length;
}

SS_HOT uint64_t ss_write_range_begin(ss_writer *writer, const ss_range_fact *fact)
{
    ss_recording *recording = writer->recording;
    bool collective = fact->category == SS_CATEGORY_COLLECTIVE;
    stored_name name = prepare_name(writer, fact->name, fact->name_length);
    stored_name group =
        collective && fact->group ? prepare_name(writer, fact->group, strlen(fact->group)) : (stored_name){0};
    uint32_t stack = ss_writer_stack(writer);
    uint8_t flags = (fact->is_async ? SS_STORED_ASYNC : 0) | (fact->is_own_api ? SS_STORED_OWN_API : 0);
    if (!ss_make_room(writer, SS_EVENT_ROOM + name.length + group.length))
        return 0;
    int64_t now = ss_clock_now(&recording->clock);

    ss_lock_state(recording);
    uint64_t id = ++recording->state.ranges.last_id;
    int64_t begin = ss_state_time(&recording->state, &writer->position, now);
    ss_live_range *live = ss_live_ranges_add(&recording->state.ranges, fact->name, fact->name_length);
    if (live)
        live->head = (ss_range_head){id, begin, writer->thread, stack, fact->category, flags};
    ss_encoder encoder = ss_open_event(&writer->position, SS_OP_RANGE_BEGIN, begin);
    ss_put_signed(&encoder, (int64_t)(id - writer->range_id));
    writer->range_id = id;
    ss_put_small(&encoder, fact->category);
    ss_put_small(&encoder, flags | (collective ? SS_STORED_COLLECTIVE : 0U));
    ss_put(&encoder, stack);
    put_name(&encoder, name);
    if (collective) {
        put_name(&encoder, group);
        ss_put_signed(&encoder, fact->number);
        ss_put_signed(&encoder, fact->bytes);
    }
    ss_commit_event(&writer->position, encoder);
    ss_unlock_state(recording);
    return recording->number << SESSION_SHIFT | id;
}

SS_HOT bool ss_write_range_end(ss_writer *writer, uint64_t id)
{
    ss_recording *recording = writer->recording;
    if (id != (recording->number << SESSION_SHIFT | OWN_NUMBER(id)) || !ss_make_room(writer, SS_EVENT_ROOM))
        return false;
    id = OWN_NUMBER(id);
    int64_t now = ss_clock_now(&recording->clock);

    ss_lock_state(recording);
    ss_live_ranges_remove(&recording->state.ranges, id);
    ss_encoder encoder =
        ss_open_event(&writer->position, SS_OP_RANGE_END, ss_state_time(&recording->state, &writer->position, now));
    ss_put_signed(&encoder, (int64_t)(id - writer->range_id));
    writer->range_id = id;
    ss_commit_event(&writer->position, encoder);
    ss_unlock_state(recording);
    return true;
}

static SS_RARE uint64_t begin_without_secrets(ss_writer *writer, ss_range_fact fact)
{
    ss_buffer name = {0};
    ss_hide_secrets_in_bytes(fact.name, fact.name_length, &name);
    fact.name = (const char *)name.bytes;
    fact.name_length = name.length;
    uint64_t id = ss_write_range_begin(writer, &fact);
    ss_buffer_release(&name);
    return id;
}

SS_HOT uint64_t ss_record_range_begin(const ss_range_fact *fact)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return 0;
    uint64_t id = ss_has_url(fact->name, fact->name_length) ? begin_without_secrets(writer, *fact)
                                                            : ss_write_range_begin(writer, fact);
    ss_writer_leave(writer);
    return id;
}

SS_HOT void ss_record_range_end(uint64_t id)
{
    ss_writer *writer = id ? ss_writer_enter() : NULL;
    if (!writer)
        return;
    ss_write_range_end(writer, id);
    ss_writer_leave(writer);
}

void ss_record_mark(const char *name, size_t length)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return;
    ss_buffer hidden = {0};
    if (ss_has_url(name, length)) {
        ss_hide_secrets_in_bytes(name, length, &hidden);
        name = (const char *)hidden.bytes;
        length = hidden.length;
    }
    stored_name stored = prepare_name(writer, name, length);
    uint32_t stack = ss_writer_stack(writer);
    if (ss_make_room(writer, SS_EVENT_ROOM + stored.length)) {
        ss_flush_backlog(writer->recording);
        ss_encoder encoder = ss_open_event(&writer->position, SS_OP_MARK, ss_clock_now(&writer->recording->clock));
        ss_put(&encoder, stack);
        put_name(&encoder, stored);
        ss_commit_event(&writer->position, encoder);
    }
    ss_buffer_release(&hidden);
    ss_writer_leave(writer);
}
