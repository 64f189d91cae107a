#include "record/ranges.h"

#include "base/secrets.h"
#include "record/encoder.h"

enum {
    LONGEST_INLINE_NAME = 2048,
    MAX_REMEMBERED = 1024, /* a program may begin ranges that it never ends */
    SESSION_SHIFT = 44     /* an id that we hand out holds its session's number above its own */
};

#define OWN_NUMBER(id) ((id) & ((UINT64_C(1) << SESSION_SHIFT) - 1))

typedef struct stored_name {
    ss_name defined;
    const char *text;
    size_t length;
} stored_name;

static stored_name prepare_name(ss_writer *writer, const char *text, size_t length)
{
    ss_name defined = length > LONGEST_INLINE_NAME ? ss_define_name(writer->session, text, length) : 0;
    return (stored_name){defined, text, defined ? 0 : SS_MIN(length, (size_t)LONGEST_INLINE_NAME)};
}

static SS_HOT void put_name(ss_encoder *encoder, stored_name name)
{
    ss_put(encoder, name.defined);
    if (name.defined)
        return;
    ss_put(encoder, name.length);
    if (name.length)
        memcpy(encoder->pattern, name.text, name.length);
    encoder->pattern += name.length;
}

static void forget(ss_open_ranges *ranges, size_t index)
{
    ranges->open.count--;
    memmove(&ranges->open.items[index], &ranges->open.items[index + 1],
            (ranges->open.count - index) * sizeof(ss_open_range));
}

static void remember(ss_open_ranges *ranges, ss_open_range range, const ss_range_fact *fact)
{
    if (ranges->open.count == MAX_REMEMBERED)
        forget(ranges, MAX_REMEMBERED / 2); /* the oldest are the ones around everything else */
    range.name_length = (uint8_t)SS_MIN(fact->name_length, sizeof range.name);
    if (range.name_length)
        memcpy(range.name, fact->name, range.name_length);
    (void)ss_vec_push(&ranges->open, range);
}

SS_HOT uint64_t ss_write_range_begin(ss_writer *writer, const ss_range_fact *fact)
{
    ss_session *session = writer->session;
    bool collective = fact->category == SS_CATEGORY_COLLECTIVE;
    stored_name name = prepare_name(writer, fact->name, fact->name_length);
    stored_name group =
        collective && fact->group ? prepare_name(writer, fact->group, strlen(fact->group)) : (stored_name){0};
    ss_open_range range = {.thread = writer->thread, .stack = ss_writer_stack(writer), .category = fact->category};
    range.flags = (fact->is_async ? SS_STORED_ASYNC : 0) | (fact->is_own_api ? SS_STORED_OWN_API : 0);
    if (!ss_make_room(writer, SS_EVENT_ROOM + name.length + group.length))
        return 0;
    int64_t now = ss_clock_now(&session->clock);

    ss_lock_state(session);
    range.id = ++session->ranges.last_id;
    range.begin = ss_state_time(session, &writer->position, now);
    remember(&session->ranges, range, fact);
    ss_encoder encoder = ss_open_event(&writer->position, SS_OP_RANGE_BEGIN, range.begin);
    ss_put_signed(&encoder, (int64_t)(range.id - writer->range_id));
    writer->range_id = range.id;
    ss_put(&encoder, range.category);
    ss_put(&encoder, range.flags | (collective ? SS_STORED_COLLECTIVE : 0U));
    ss_put(&encoder, range.stack);
    put_name(&encoder, name);
    if (collective) {
        put_name(&encoder, group);
        ss_put_signed(&encoder, fact->number);
        ss_put_signed(&encoder, fact->bytes);
    }
    ss_commit_event(&writer->position, encoder);
    ss_unlock_state(session);
    return session->number << SESSION_SHIFT | range.id;
}

SS_HOT bool ss_write_range_end(ss_writer *writer, uint64_t id)
{
    ss_session *session = writer->session;
    if (id != (session->number << SESSION_SHIFT | OWN_NUMBER(id)) || !ss_make_room(writer, SS_EVENT_ROOM))
        return false;
    id = OWN_NUMBER(id);
    int64_t now = ss_clock_now(&session->clock);

    ss_lock_state(session);
    size_t index = session->ranges.open.count;
    while (index > 0 && session->ranges.open.items[index - 1].id != id)
        index--;
    if (index)
        forget(&session->ranges, index - 1);
    ss_encoder encoder =
        ss_open_event(&writer->position, SS_OP_RANGE_END, ss_state_time(session, &writer->position, now));
    ss_put_signed(&encoder, (int64_t)(id - writer->range_id));
    writer->range_id = id;
    ss_commit_event(&writer->position, encoder);
    ss_unlock_state(session);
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
        ss_write_waiting_blocks(writer->session);
        ss_encoder encoder = ss_open_event(&writer->position, SS_OP_MARK, ss_clock_now(&writer->session->clock));
        ss_put(&encoder, stack);
        put_name(&encoder, stored);
        ss_commit_event(&writer->position, encoder);
    }
    ss_buffer_release(&hidden);
    ss_writer_leave(writer);
}

void ss_open_ranges_encode(const ss_open_ranges *ranges, ss_buffer *out)
{
    ss_buffer_varint(out, ranges->open.count);
    SS_VEC_EACH (const ss_open_range, range, &ranges->open) {
        const uint64_t fields[] = {range->id,    (uint64_t)range->begin, range->thread,
                                   range->stack, range->category,        range->flags};
        for (size_t i = 0; i < SS_COUNT(fields); i++)
            ss_buffer_varint(out, fields[i]);
        ss_buffer_counted(out, range->name, range->name_length);
    }
}
