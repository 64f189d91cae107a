#include "record/events/operators.h"

#include "record/thread/writer.h"

_Static_assert((int)SS_FACT_INTEGERS == SS_STORED_INTEGERS && (int)SS_FACT_IN_LIST == SS_STORED_IN_LIST &&
                   (int)SS_FACT_MAX_ARGUMENTS == SS_MAX_ARGUMENTS,
               "an argument's kind is stored as it comes");

enum { ARGUMENT_ROOM = 24, ROOM_FOR_ARGUMENTS = 20 * 1024 };

/* A name's memo is its id, these two bits, and the number of the session that it holds for. */
enum { MEMO_IS_NATIVE = 2 * SS_MAX_DEFINITION_ID, MEMO_ONLY_ALLOCATES = 2 * MEMO_IS_NATIVE, MEMO_SESSION_SHIFT = 32 };

static size_t stored_values(const ss_argument_fact *argument)
{
    return SS_MIN(argument->count, (size_t)SS_MAX_DIMENSIONS);
}

/* How many of the arguments fit in one event, and the room that they need. */
static size_t measure_arguments(const ss_operator_fact *fact, size_t *room)
{
    size_t count = 0;
    for (; count < fact->argument_count && *room < ROOM_FOR_ARGUMENTS; count++)
        *room += ARGUMENT_ROOM + stored_values(&fact->arguments[count]) * SS_VARINT_MAX;
    return count;
}

static inline void put_arguments(ss_encoder *encoder, ss_writer *writer, const ss_argument_fact *arguments,
                                 size_t count)
{
    ss_put(encoder, count);
    for (const ss_argument_fact *argument = arguments; argument < arguments + count; argument++) {
        ss_put(encoder, argument->kind);
        ss_put(encoder, argument->position);
        if ((argument->kind & 3) == SS_STORED_OTHER)
            continue;
        size_t values = stored_values(argument);
        ss_put(encoder, values);
        for (size_t i = 0; i < values; i++)
            ss_put_signed(encoder, argument->values[i]);
        if ((argument->kind & 3) == SS_STORED_TENSOR) {
            ss_put(encoder, argument->scalar_type);
            ss_put(encoder, argument->device);
            ss_put_address(encoder, &writer->position, argument->address);
        }
    }
}

static inline void watch_graph(ss_writer *writer, bool inside_native)
{
    ss_graph_watch *graph = &writer->graph;
    if (graph->candidate && writer->sequence > graph->sequence)
        graph->began = graph->candidate;
    else if (!inside_native)
        *graph = (ss_graph_watch){.candidate = writer->position.time, .sequence = writer->sequence};
}

static __attribute__((noinline)) ss_operator_name look_up_name(ss_writer *writer, const ss_operator_fact *fact)
{
    ss_operator_name name = ss_operator_name_of(&writer->names, &writer->recording->definitions, fact->name);
    if (fact->name_memo)
        __atomic_store_n(fact->name_memo,
                         writer->session_number << MEMO_SESSION_SHIFT |
                             (name.only_allocates ? MEMO_ONLY_ALLOCATES : 0) | (name.is_native ? MEMO_IS_NATIVE : 0) |
                             name.id,
                         __ATOMIC_RELEASE);
    return name;
}

static inline ss_operator_name name_of(ss_writer *writer, const ss_operator_fact *fact)
{
    uint64_t memo = fact->name_memo ? __atomic_load_n(fact->name_memo, __ATOMIC_ACQUIRE) : 0;
    if (memo >> MEMO_SESSION_SHIFT != writer->session_number)
        return look_up_name(writer, fact);
    return (ss_operator_name){memo % MEMO_IS_NATIVE, memo & MEMO_IS_NATIVE, memo & MEMO_ONLY_ALLOCATES};
}

/* Compiled twice, so that the usual path is small. */
SS_INLINE void write_begin(ss_writer *writer, const ss_operator_fact *fact, bool with_arguments)
{
    if (SS_UNLIKELY(!writer->knows_autograd_id)) {
        writer->knows_autograd_id = true;
        ss_define_autograd_id(&writer->recording->definitions, writer->thread, fact->thread);
    }
    ss_operator_name name = name_of(writer, fact);
    uint32_t stack = ss_writer_stack(writer);
    int64_t now = ss_clock_now(&writer->recording->clock);
    size_t room = SS_EVENT_ROOM;
    size_t argument_count = with_arguments ? measure_arguments(fact, &room) : 0;
    if (!ss_make_room(writer, room))
        return;

    ss_open_operator *open = &writer->open[writer->depth];
    bool inside_native = writer->depth && open[-1].is_native;
    unsigned opcode = SS_OP_BEGIN | (inside_native ? 0 : SS_BEGIN_STACK) | (fact->is_node ? SS_BEGIN_NODE : 0) |
                      (fact->sequence >= 0 ? SS_BEGIN_SEQUENCE : 0) |
                      (fact->forward_thread ? SS_BEGIN_FORWARD_THREAD : 0) | (with_arguments ? SS_BEGIN_ARGUMENTS : 0);
    uint64_t id = ss_operator_id(writer->serial, (uint64_t)(writer->position.pattern - writer->position.chunk->bytes));
    ss_encoder encoder = ss_open_event(&writer->position, opcode, now);
    *open = (ss_open_operator){fact->key,
                               id,
                               writer->position.time,
                               fact->sequence,
                               name.id,
                               stack,
                               (uint32_t)fact->forward_thread,
                               fact->is_node,
                               name.is_native,
                               name.only_allocates};
    writer->depth++;
    ss_put(&encoder, open->name);
    if (opcode & SS_BEGIN_STACK)
        ss_put(&encoder, stack);
    if (opcode & SS_BEGIN_SEQUENCE) {
        ss_put_signed(&encoder, fact->sequence - writer->sequence);
        writer->sequence = fact->sequence;
        if (!writer->graph.began && !fact->forward_thread)
            watch_graph(writer, inside_native);
    }
    if (opcode & SS_BEGIN_FORWARD_THREAD)
        ss_put(&encoder, fact->forward_thread);
    if (with_arguments)
        put_arguments(&encoder, writer, fact->arguments, argument_count);
    ss_commit_event(&writer->position, encoder);
}

static __attribute__((noinline)) void write_begin_with_arguments(ss_writer *writer, const ss_operator_fact *fact)
{
    write_begin(writer, fact, true);
}

SS_HOT void ss_record_operator_begin(const ss_operator_fact *fact)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return;
    if (SS_LIKELY(writer->depth < SS_MAX_DEPTH && !fact->arguments))
        write_begin(writer, fact, false);
    else if (writer->depth < SS_MAX_DEPTH)
        write_begin_with_arguments(writer, fact);
    ss_writer_leave(writer);
}

/* A range that was opened in a generator can outlive the ones around it. */
static __attribute__((noinline)) void write_end_out_of_order(ss_writer *writer, const void *key)
{
    size_t index = writer->depth;
    while (index > 0 && writer->open[index - 1].key != key)
        index--;
    if (!index || !ss_make_room(writer, SS_EVENT_ROOM))
        return;
    ss_encoder encoder = ss_open_event(&writer->position, SS_OP_END_AT, ss_clock_now(&writer->recording->clock));
    ss_put(&encoder, writer->depth - index);
    ss_commit_event(&writer->position, encoder);
    memmove(&writer->open[index - 1], &writer->open[index], (writer->depth - index) * sizeof *writer->open);
    writer->depth--;
}

SS_HOT void ss_record_operator_end(const void *key)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return;
    if (SS_UNLIKELY(!writer->depth || writer->open[writer->depth - 1].key != key)) {
        write_end_out_of_order(writer, key);
    } else if (ss_make_room(writer, SS_EVENT_ROOM)) {
        ss_commit_event(&writer->position,
                        ss_open_event(&writer->position, SS_OP_END, ss_clock_now(&writer->recording->clock)));
        writer->depth--;
    }
    ss_writer_leave(writer);
}
