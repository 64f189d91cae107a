/* Reads trace_view.json: a bare array of Chrome events, unsorted, whose times are strings. */
#include "read/ascend/profile.h"
#include "read/call_stack.h"
#include "read/chrome/events.h"

#include <inttypes.h>

enum {
    ARG_SEQUENCE = SS_CHROME_ARGS,
    ARG_FORWARD_THREAD,
    ARG_CORRELATION,
    ARG_CALL_STACK,
    ARG_DIMENSIONS,
    ARG_TYPES,
    ARG_LABEL,
    ARG_TASK_TYPE,
    ARG_OF_RUNTIME,
    ARG_OF_COLLECTIVE,
    ARG_OF_COLLECTIVE_PART
};

/* The last four identify a span's track even if the file is cut off before the processes are named. */
static const ss_chrome_arg wanted[] = {
    {"Sequence number", SS_CHROME_INTEGER},
    {"Fwd thread id", SS_CHROME_INTEGER},
    {"correlation_id", SS_CHROME_INTEGER},
    {"Call stack", SS_CHROME_TEXT},
    {"Input Dims", SS_CHROME_TEXT},
    {"Input type", SS_CHROME_TEXT},
    {"name", SS_CHROME_TEXT, "labels"},
    {"Task Type", SS_CHROME_TEXT},
    {"item_id", SS_CHROME_TEXT},
    {"alg_type", SS_CHROME_TEXT},
    {"notify_id", SS_CHROME_TEXT, "transport type"},
};

typedef struct parser {
    ss_ascend_profile *profile;
    uint64_t unreadable;
} parser;

typedef struct named_track {
    const char *name;
    ss_ascend_track track;
} named_track;

static const named_track categories[] = {{"cpu_op", SS_TRACK_OPERATOR}, {"python_function", SS_TRACK_PYTHON},
                                         {"enqueue", SS_TRACK_ENQUEUE}, {"dequeue", SS_TRACK_DEQUEUE},
                                         {"GC", SS_TRACK_COLLECTOR},    {0}};

static const named_track processes[] = {{"Python", SS_TRACK_OPERATOR},
                                        {"Ascend Hardware", SS_TRACK_DEVICE},
                                        {"HCCL", SS_TRACK_COLLECTIVE},
                                        {"Communication", SS_TRACK_COLLECTIVE},
                                        {"CANN", SS_TRACK_RUNTIME},
                                        {"Python GC", SS_TRACK_COLLECTOR},
                                        {"Overlap Analysis", SS_TRACK_DERIVED},
                                        {0}};

static ss_ascend_track find_track(const named_track *tracks, ss_span name, ss_ascend_track fallback)
{
    for (; tracks->name; tracks++)
        if (ss_span_is(name, tracks->name))
            return tracks->track;
    return fallback;
}

static bool has_quoted_time(const char *head)
{
    const char *time = strstr(head, "\"ts\"");
    return time && time[strlen("\"ts\"") + strspn(time + strlen("\"ts\""), ": ")] == '"';
}

bool ss_ascend_is_trace_view(const char *head)
{
    static const char *const signs[] = {"\"Ascend Hardware\"", "\"torch_to_npu\"", "\"Task Type\"", "\"AscendCL"};
    head += strspn(head, " \t\r\n");
    if (*head == '{') {
        if (strstr(head, "\"schemaVersion\"") || !strstr(head, "\"traceEvents\"") || strstr(head, "\"External id\""))
            return false;
    } else if (*head != '[' || head[1 + strspn(head + 1, " \t\r\n")] != '{' || strcasestr(head, "\"CPU functions\"")) {
        return false;
    }
    for (size_t i = 0; i < SS_COUNT(signs); i++)
        if (strstr(head, signs[i]))
            return true;
    /* Look for torch_npu's operators. In a bare array, a quoted time is enough, because only torch_npu quotes it. */
    bool has_operators = strstr(head, "\"Fwd thread id\"") && !strstr(head, "\"External id\"");
    return *head == '{' ? has_operators && has_quoted_time(head) : has_operators || has_quoted_time(head);
}

static ss_name intern(ss_ascend_profile *profile, const ss_chrome_event *event, unsigned field)
{
    ss_span text = ss_chrome_text(event, field);
    return ss_process_intern(profile->process, text.text, text.length);
}

/* Flows can have ids of over 64 bits, and old versions write processes such as "0_4321". */
static int64_t id_of(const ss_chrome_event *event, unsigned field)
{
    ss_span text = ss_chrome_text(event, field);
    return text.length ? (int64_t)(ss_hash_bytes(text.text, text.length) | 1ULL << 63)
                       : ss_chrome_number(event, field, 0);
}

static ss_ascend_track guess_track(const ss_chrome_event *event)
{
    static const ss_ascend_track told[] = {SS_TRACK_DEVICE, SS_TRACK_RUNTIME, SS_TRACK_COLLECTIVE, SS_TRACK_DERIVED};
    for (unsigned i = 0; i < SS_COUNT(told); i++)
        if (ss_chrome_has(event, ARG_TASK_TYPE + i))
            return told[i];
    ss_span category = ss_chrome_text(event, SS_CHROME_CATEGORY);
    return category.length ? find_track(categories, category, SS_TRACK_UNKNOWN) : SS_TRACK_UNLABELLED;
}

static void add_metadata(ss_ascend_profile *profile, const ss_chrome_event *event, const ss_ascend_span *about)
{
    ss_span name = ss_chrome_text(event, SS_CHROME_NAME);
    ss_name label = intern(profile, event, ARG_LABEL);
    const char *text = ss_text(profile->process, label);
    uint64_t pid = (uint64_t)about->pid;
    if (ss_span_is(name, "process_name"))
        *ss_slot(profile->process, &profile->tracks, pid) =
            find_track(processes, ss_chrome_text(event, ARG_LABEL), SS_TRACK_UNKNOWN);
    else if (ss_span_is(name, "process_labels") && ss_starts_with(text, "NPU "))
        *ss_slot(profile->process, &profile->devices, pid) = strtoul(text + strlen("NPU "), NULL, 10);
    ss_ascend_lane *lane =
        ss_span_is(name, "thread_name") ? ss_ascend_find_lane(profile, about->pid, about->tid) : NULL;
    if (lane)
        lane->name = label;
}

static void add_flow(ss_ascend_profile *profile, const ss_chrome_event *event, const ss_ascend_span *at)
{
    ss_span category = ss_chrome_text(event, SS_CHROME_CATEGORY);
    bool is_launch = ss_span_is(category, "HostToDevice");
    if (at->begin < 0 || (!is_launch && !ss_span_is(category, "async_npu")))
        return;
    ss_ascend_flows *flows = is_launch ? &profile->launches : &profile->operators;
    ss_ascend_add_flow(profile, flows, ss_chrome_phase(event), (uint64_t)id_of(event, SS_CHROME_FLOW_ID), at);
}

static void add_span(parser *p, const ss_chrome_event *event, ss_ascend_span span)
{
    ss_ascend_profile *profile = p->profile;
    ss_time duration = ss_chrome_number(event, SS_CHROME_DURATION, SS_UNKNOWN);
    if (span.begin < 0 || duration < 0 || __builtin_add_overflow(span.begin, duration, &span.end)) {
        p->unreadable++;
        return;
    }
    span.name = intern(profile, event, SS_CHROME_NAME);
    span.task_type = intern(profile, event, ARG_TASK_TYPE);
    span.track = (uint8_t)guess_track(event);
    span.sequence = SS_MAX(ss_chrome_number(event, ARG_SEQUENCE, SS_UNKNOWN), SS_UNKNOWN);
    span.forward_thread = (uint16_t)ss_chrome_number(event, ARG_FORWARD_THREAD, 0);
    span.correlation = (uint64_t)ss_chrome_number(event, ARG_CORRELATION, -1) + 1;
    span.stack = ss_call_stack_parse(profile->process, &profile->stacks, ss_chrome_text(event, ARG_CALL_STACK));
    if (ss_chrome_has(event, ARG_DIMENSIONS))
        span.detail =
            ss_ascend_inputs(profile, ss_chrome_text(event, ARG_DIMENSIONS), ss_chrome_text(event, ARG_TYPES));
    ss_ascend_add_span(profile, &span);
}

static void take_event(parser *p, const ss_chrome_event *event)
{
    ss_ascend_span span = {.begin = ss_chrome_number(event, SS_CHROME_TIME, SS_UNKNOWN),
                           .pid = id_of(event, SS_CHROME_PID),
                           .tid = id_of(event, SS_CHROME_TID)};
    char phase = ss_chrome_phase(event);
    if (phase == 'X')
        add_span(p, event, span);
    else if (phase == 'M')
        add_metadata(p->profile, event, &span);
    else if (phase == 's' || phase == 'f')
        add_flow(p->profile, event, &span);
}

static void take_events(parser *p, ss_lexer *lexer, ss_chrome_parser *events)
{
    if (ss_lex_enter(lexer, '['))
        for (const ss_chrome_event *event; (event = ss_chrome_next(events));)
            take_event(p, event);
}

/* Tools that merge or trim a trace save its array as the traceEvents of an object. */
static void take_document(parser *p, ss_lexer *lexer, ss_chrome_parser *events)
{
    if (ss_lex_peek(lexer) != '{') {
        take_events(p, lexer, events);
        return;
    }
    ss_lex_enter(lexer, '{');
    for (ss_span key; ss_lex_member(lexer, &key);) {
        if (ss_span_is(key, "traceEvents"))
            take_events(p, lexer, events);
        else
            ss_lex_skip(lexer);
    }
}

ss_status ss_ascend_read_trace_view(ss_ascend_profile *profile, ss_input *input, ss_error *err)
{
    parser p = {.profile = profile};
    ss_lexer lexer;
    ss_lexer_init(&lexer, input);
    ss_chrome_parser *events = ss_chrome_parser_create(&lexer, wanted, SS_COUNT(wanted));
    if (events)
        take_document(&p, &lexer, events);
    if (p.unreadable)
        ss_process_add_flaw(profile->process, "%" PRIu64 " events with no valid time or duration were left out",
                            p.unreadable);
    ss_status status =
        events ? ss_lexer_report(&lexer, profile->process, profile->load->trace, err) : ss_fail_nomem(err);
    ss_chrome_parser_destroy(events);
    ss_lexer_release(&lexer);
    return status;
}
