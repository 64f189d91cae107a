/* Perfetto's protobuf trace: one packet sequence per process, with its strings interned. The numbers are the field
 * numbers of perfetto_trace.proto. */
#include "base/utf8.h"
#include "export/protobuf.h"
#include "export/spellings.h"
#include "export/timeline.h"

enum { TRACE_PACKET = 1 };
enum {
    PACKET_TIME = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_TRACK = 60
};
enum { SEQUENCE_STARTS = 1, SEQUENCE_CONTINUES = 2 };
enum { TRACK_UUID = 1, TRACK_NAME = 2, TRACK_PROCESS = 3, TRACK_PARENT = 5, TRACK_COUNTER = 8, TRACK_MERGING = 15 };
enum { PROCESS_PID = 1, PROCESS_NAME = 6, PROCESS_LABEL = 8, COUNTER_UNIT = 3, UNIT_BYTES = 3, NEVER_MERGE = 2 };
enum {
    EVENT_CATEGORY_ID = 3,
    EVENT_ANNOTATION = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_ID = 10,
    EVENT_TRACK = 11,
    EVENT_NAME = 23,
    EVENT_COUNTER = 30,
    EVENT_FLOW_LEAVES = 47,
    EVENT_FLOW_ARRIVES = 48
};
enum { TYPE_BEGIN = 1, TYPE_END, TYPE_INSTANT, TYPE_COUNTER };
enum { ANNOTATION_NAME_ID = 1, ANNOTATION_INT = 4, ANNOTATION_STRING = 6, ANNOTATION_STRING_ID = 17 };
enum { INTERNED_CATEGORY = 1, INTERNED_NAME = 2, INTERNED_KEY = 3, INTERNED_STRING = 29, ENTRY_ID = 1, ENTRY_TEXT = 2 };

typedef enum key {
    KEY_STACK = 1,
    KEY_MODULE,
    KEY_INPUTS,
    KEY_SEQUENCE,
    KEY_CORRELATION,
    KEY_BYTES,
    KEY_GROUP,
    KEY_FINISHED,
    KEY_COUNT
} key;
typedef enum uuid_kind { UUID_GROUP = 1, UUID_TRACK, UUID_ALLOCATED, UUID_RESERVED } uuid_kind;

typedef struct perfetto {
    ss_buffer *out;
    const ss_process *process;
    uint32_t sequence;
    ss_buffer interned; /* the entries that the open packet is the first to use */
    ss_buffer text;
    SS_VEC(bool) names_sent;
    ss_map strings; /* ids by key and stack or name; 0 for an empty string */
    ss_map counters;
    size_t packet, event; /* where the open ones start */
} perfetto;

static void put_string(ss_buffer *out, unsigned field, const char *text, size_t length)
{
    size_t string = ss_proto_open(out, field);
    ss_utf8_append_valid(out, text, length);
    ss_proto_close(out, string);
}

static void intern(perfetto *self, unsigned table, uint64_t id, const char *text, size_t length)
{
    size_t entry = ss_proto_open(&self->interned, table);
    ss_proto_number(&self->interned, ENTRY_ID, id);
    put_string(&self->interned, ENTRY_TEXT, text, length);
    ss_proto_close(&self->interned, entry);
}

static void open_packet(perfetto *self, unsigned flags)
{
    self->packet = ss_proto_open(self->out, TRACE_PACKET);
    ss_proto_number(self->out, PACKET_SEQUENCE, self->sequence);
    if (flags)
        ss_proto_number(self->out, PACKET_FLAGS, flags);
}

static void close_packet(perfetto *self)
{
    if (self->interned.length) {
        ss_proto_field(self->out, PACKET_INTERNED, SS_PROTO_COUNTED, self->interned.length);
        ss_put(self->out, self->interned.bytes, self->interned.length);
        self->interned.length = 0;
    }
    ss_proto_close(self->out, self->packet);
}

static void start_sequence(perfetto *self)
{
    static const char *const keys[KEY_COUNT] = {"",      "stack", "module",  "inputs", "sequence", "correlation",
                                                "bytes", "group", "finished"};
    open_packet(self, SEQUENCE_STARTS);
    for (unsigned i = 1; i < KEY_COUNT; i++)
        intern(self, INTERNED_KEY, i, keys[i], strlen(keys[i]));
    for (unsigned i = 0; i < SS_CATEGORY_COUNT; i++)
        intern(self, INTERNED_CATEGORY, i + 1, ss_category_name(i), strlen(ss_category_name(i)));
    close_packet(self);
}

/* Small, because every event carries one. */
static uint64_t uuid_of(const perfetto *self, uuid_kind kind, uint64_t number)
{
    enum { KIND_BITS = 3, SEQUENCE_BITS = 20 };
    return (number << SEQUENCE_BITS | self->sequence) << KIND_BITS | kind;
}

/* Leaves the descriptor open. */
static size_t open_track(perfetto *self, uint64_t uuid, int64_t parent_pid, const char *name)
{
    open_packet(self, 0);
    size_t descriptor = ss_proto_open(self->out, PACKET_TRACK);
    ss_proto_number(self->out, TRACK_UUID, uuid);
    if (parent_pid) {
        ss_proto_number(self->out, TRACK_PARENT, uuid_of(self, UUID_GROUP, (uint64_t)parent_pid));
        put_string(self->out, TRACK_NAME, name, strlen(name));
    }
    return descriptor;
}

static void write_group(perfetto *self, const ss_track *track)
{
    size_t descriptor = open_track(self, uuid_of(self, UUID_GROUP, (uint64_t)track->pid), 0, NULL);
    size_t process = ss_proto_open(self->out, TRACK_PROCESS);
    ss_proto_number(self->out, PROCESS_PID, (uint64_t)track->pid);
    put_string(self->out, PROCESS_NAME, track->group, strlen(track->group));
    for (size_t i = 0; i < self->process->flaws.count; i++)
        put_string(self->out, PROCESS_LABEL, self->process->flaws.items[i], strlen(self->process->flaws.items[i]));
    ss_proto_close(self->out, process);
    ss_proto_close(self->out, descriptor);
    close_packet(self);
}

static void write_track(void *state, const ss_track *track)
{
    perfetto *self = state;
    if (track->opens_group)
        write_group(self, track);
    size_t descriptor = open_track(self, uuid_of(self, UUID_TRACK, track->index), track->pid, track->name);
    ss_proto_number(self->out, TRACK_MERGING, NEVER_MERGE);
    ss_proto_close(self->out, descriptor);
    close_packet(self);
}

static void open_event(perfetto *self, unsigned type, uint64_t track, ss_time time)
{
    open_packet(self, SEQUENCE_CONTINUES);
    ss_proto_number(self->out, PACKET_TIME, (uint64_t)SS_MAX(time, 0));
    self->event = ss_proto_open(self->out, PACKET_EVENT);
    ss_proto_number(self->out, EVENT_TYPE, type);
    ss_proto_number(self->out, EVENT_TRACK, track);
}

static void close_event(perfetto *self)
{
    ss_proto_close(self->out, self->event);
    close_packet(self);
}

static void put_name(perfetto *self, ss_name name)
{
    if (!ss_vec_extend(&self->names_sent, (size_t)name + 1)) {
        self->out->failed = true;
        return;
    }
    if (!self->names_sent.items[name])
        intern(self, INTERNED_NAME, (uint64_t)name + 1, ss_text(self->process, name),
               ss_names_length(&self->process->names, name));
    self->names_sent.items[name] = true;
    ss_proto_number(self->out, EVENT_NAME_ID, (uint64_t)name + 1);
}

static void annotate(perfetto *self, key name, unsigned field, uint64_t value)
{
    size_t annotation = ss_proto_open(self->out, EVENT_ANNOTATION);
    ss_proto_number(self->out, ANNOTATION_NAME_ID, name);
    ss_proto_number(self->out, field, value);
    ss_proto_close(self->out, annotation);
}

static void annotate_interned(perfetto *self, key name, ss_describe describe, uint32_t subject)
{
    size_t known = self->strings.count;
    uint64_t *id = ss_map_put(&self->strings, ss_map_key(name, subject));
    self->out->failed |= !id;
    if (id && self->strings.count > known) {
        self->text.length = 0;
        describe(&self->text, self->process, subject);
        *id = self->text.length ? self->strings.count : 0;
        if (*id)
            intern(self, INTERNED_STRING, *id, (const char *)self->text.bytes, self->text.length);
    }
    if (id && *id)
        annotate(self, name, ANNOTATION_STRING_ID, *id);
}

static void annotate_detail(perfetto *self, const ss_detail *detail)
{
    if (detail->bytes > 0)
        annotate(self, KEY_BYTES, ANNOTATION_INT, (uint64_t)detail->bytes);
    if (detail->group)
        annotate_interned(self, KEY_GROUP, ss_describe_name, detail->group);
    if (!detail->argument_count)
        return;
    self->text.length = 0;
    ss_describe_arguments(&self->text, self->process, detail);
    size_t annotation = ss_proto_open(self->out, EVENT_ANNOTATION);
    ss_proto_number(self->out, ANNOTATION_NAME_ID, KEY_INPUTS);
    put_string(self->out, ANNOTATION_STRING, (const char *)self->text.bytes, self->text.length);
    ss_proto_close(self->out, annotation);
}

static void write_begin(void *state, const ss_track *track, const ss_open_range *span, ss_flow flow)
{
    perfetto *self = state;
    const ss_range *range = &span->range;
    open_event(self, TYPE_BEGIN, uuid_of(self, UUID_TRACK, track->index), range->begin);
    put_name(self, range->name);
    ss_proto_number(self->out, EVENT_CATEGORY_ID, SS_MIN(range->category, SS_CATEGORY_OTHER) + 1U);
    if (flow.kind != SS_FLOW_NONE)
        ss_proto_fixed(self->out, flow.arrives ? EVENT_FLOW_ARRIVES : EVENT_FLOW_LEAVES, flow.id);
    if (range->sequence >= 0 && range->category <= SS_CATEGORY_BACKWARD_NODE)
        annotate(self, KEY_SEQUENCE, ANNOTATION_INT, (uint64_t)range->sequence);
    if (range->correlation)
        annotate(self, KEY_CORRELATION, ANNOTATION_INT, range->correlation);
    if (span->opening)
        annotate_detail(self, span->opening);
    if (range->stack != span->parent_stack && range->category != SS_CATEGORY_PYTHON) {
        annotate_interned(self, KEY_STACK, ss_describe_stack, range->stack);
        annotate_interned(self, KEY_MODULE, ss_describe_module, range->stack);
    }
    close_event(self);
}

static void write_end(void *state, const ss_track *track, const ss_open_range *span, const ss_event *event)
{
    open_event(state, TYPE_END, uuid_of(state, UUID_TRACK, track->index), event->time);
    if (span->range.flags & SS_RANGE_CUT)
        annotate(state, KEY_FINISHED, ANNOTATION_INT, 0);
    close_event(state);
}

static void write_instant(void *state, const ss_track *track, const ss_event *event)
{
    perfetto *self = state;
    open_event(self, TYPE_INSTANT, uuid_of(self, UUID_TRACK, track->index), event->time);
    if (event->kind == SS_EVENT_MARK) {
        put_name(self, event->range.name);
    } else {
        const char *name = ss_timeline_instant_name(event);
        put_string(self->out, EVENT_NAME, name, strlen(name));
    }
    if (event->kind == SS_EVENT_OOM) {
        annotate(self, KEY_BYTES, ANNOTATION_INT, (uint64_t)event->block.bytes);
        annotate_interned(self, KEY_STACK, ss_describe_stack, event->block.stack);
    }
    close_event(self);
}

static void write_counter(perfetto *self, const ss_track *track, const ss_event *event, uuid_kind kind, int64_t bytes)
{
    uint64_t uuid = uuid_of(self, kind, event->block.device);
    if (!ss_map_get(&self->counters, uuid)) {
        self->out->failed |= !ss_map_put(&self->counters, uuid);
        self->text.length = 0;
        ss_buffer_printf(&self->text, "memory %s %s", ss_device_name(event->block.device).text,
                         kind == UUID_ALLOCATED ? "allocated" : "reserved");
        size_t descriptor = open_track(self, uuid, track->pid, ss_buffer_text(&self->text));
        size_t counter = ss_proto_open(self->out, TRACK_COUNTER);
        ss_proto_number(self->out, COUNTER_UNIT, UNIT_BYTES);
        ss_proto_close(self->out, counter);
        ss_proto_close(self->out, descriptor);
        close_packet(self);
    }
    open_event(self, TYPE_COUNTER, uuid, event->time);
    ss_proto_number(self->out, EVENT_COUNTER, (uint64_t)bytes);
    close_event(self);
}

static void write_memory(void *state, const ss_track *track, const ss_event *event, int64_t live_bytes)
{
    if (event->block.flags & SS_BLOCK_CUT)
        return;
    write_counter(state, track, event, UUID_ALLOCATED, live_bytes);
    if (event->block.device && event->block.reserved >= 0)
        write_counter(state, track, event, UUID_RESERVED, event->block.reserved);
}

static void write_step(void *state, const ss_track *track, const ss_step *step, size_t index, bool is_evaluation)
{
    perfetto *self = state;
    uint64_t uuid = uuid_of(self, UUID_TRACK, track->index);
    open_event(self, TYPE_BEGIN, uuid, step->begin);
    size_t name = ss_proto_open(self->out, EVENT_NAME);
    ss_put_after(self->out, is_evaluation ? "evaluation " : "step ", (int64_t)index);
    ss_proto_close(self->out, name);
    close_event(self);
    open_event(self, TYPE_END, uuid, step->end);
    close_event(self);
}

ss_status ss_export_perfetto(const ss_export *job, ss_error *err)
{
    static const ss_timeline_writer writer = {write_track,   write_begin,  write_end,
                                              write_instant, write_memory, write_step};
    ss_timeline timeline = {0};
    ss_status status = SS_OK;
    for (size_t i = 0; status == SS_OK && i < job->parts.count; i++) {
        /* Sequence 1 is the tracing service's own. */
        perfetto self = {&job->output->pending, job->parts.items[i].process, (uint32_t)i + 2};
        start_sequence(&self);
        status = ss_timeline_write(&timeline, &job->parts.items[i], job->output, &writer, &self, err);
        self.out->failed |= self.interned.failed || self.text.failed;
        ss_buffer_release(&self.interned);
        ss_buffer_release(&self.text);
        ss_vec_release(&self.names_sent);
        ss_map_release(&self.strings);
        ss_map_release(&self.counters);
    }
    ss_map_release(&timeline.pids);
    return status;
}
