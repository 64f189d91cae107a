/* Decides what each span is, joins device work to its launch, and stores both. */
#include "base/search.h"
#include "base/units.h"
#include "read/ascend/profile.h"
#include "read/kineto/import.h"

#include <inttypes.h>
#include <strings.h>

/* Collectives have tracks of their own, numbered from 0 as the streams are. */
enum { FIRST_COLLECTIVE_STREAM = 1000000, NOT_STORED = SS_CATEGORY_COUNT };

typedef struct name_facts {
    uint8_t role; /* an ss_kineto_role; 0 until looked at */
    bool has_namespace;
} name_facts;

typedef struct placer {
    ss_ascend_profile *profile;
    SS_VEC(name_facts) names;
    ss_map task_categories; /* one more than the category, by name and type */
    uint64_t launches_made, unknown;
    double computing, copying;
} placer;

static uint32_t host_thread_of(ss_ascend_profile *profile, ss_ascend_lane *lane)
{
    if (!lane->thread)
        lane->thread = ss_find_thread(profile->process, &profile->threads, (ss_thread){.id = lane->tid}) + 1;
    return lane->thread - 1;
}

static uint32_t stream_of(ss_ascend_profile *profile, const ss_ascend_lane *lane, ss_ascend_track track)
{
    const uint64_t *labelled = ss_map_get(&profile->devices, (uint64_t)lane->pid);
    uint64_t offset = track == SS_TRACK_COLLECTIVE ? FIRST_COLLECTIVE_STREAM : 0;
    ss_thread stream = {.id = (int64_t)((uint64_t)lane->tid + offset),
                        .name = lane->name,
                        .device = ss_device_of(SS_DEVICE_NPU, labelled ? (uint8_t)*labelled : profile->device),
                        .is_stream = true};
    return ss_find_thread(profile->process, &profile->threads, stream);
}

static bool is_capitals(const char *name)
{
    return !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_ ")];
}

/* Besides kernels, a stream shows the parts of each collective, and the runtime's own tasks. Those tasks are named in
 * capitals, or by their type. */
static int classify_task(const ss_process *process, const ss_ascend_span *span)
{
    const char *name = ss_text(process, span->name);
    const char *type = ss_text(process, span->task_type);
    if (!strncasecmp(name, "hcom_", strlen("hcom_")) || ss_ends_with(name, "AicpuKernel") || !strcmp(type, "HCCL") ||
        !strcmp(type, "COMMUNICATION"))
        return NOT_STORED;
    bool is_on_core = ss_starts_with(type, "AI_") || ss_starts_with(type, "MIX_") || ss_starts_with(type, "KERNEL_") ||
                      ss_starts_with(type, "DSA") || ss_starts_with(type, "DVPP");
    if (span->name != span->task_type && (is_on_core || !is_capitals(name)))
        return SS_CATEGORY_KERNEL;
    if (ss_starts_with(name, "MEMCPY"))
        return SS_CATEGORY_MEMCPY;
    if (ss_starts_with(name, "MEMSET"))
        return SS_CATEGORY_MEMSET;
    return strcasestr(name, "wait") ? SS_CATEGORY_DEVICE_SYNC : SS_CATEGORY_OTHER;
}

static int task_category(placer *p, const ss_ascend_span *span)
{
    uint64_t *known = ss_slot(p->profile->process, &p->task_categories, ss_map_key(span->name, span->task_type));
    if (!*known)
        *known = (uint64_t)classify_task(p->profile->process, span) + 1;
    return (int)*known - 1;
}

static name_facts facts_of(placer *p, ss_name name)
{
    if (!ss_allocated(p->profile->process, ss_vec_extend(&p->names, (size_t)name + 1)))
        return (name_facts){SS_KINETO_PLAIN};
    name_facts *facts = &p->names.items[name];
    const char *text = ss_text(p->profile->process, name);
    if (!facts->role)
        *facts = (name_facts){(uint8_t)ss_kineto_classify_name(text), strstr(text, "::") != NULL};
    return *facts;
}

/* Operators, backward nodes and the user's ranges all have the category cpu_op. A name with no namespace is the user's,
 * unless it lies inside an operator, as torch_npu's empty_tensor does. */
static int operator_category(placer *p, ss_ascend_lane *lane, const ss_ascend_span *span)
{
    name_facts name = facts_of(p, span->name);
    if (name.role == SS_KINETO_COLLECTIVE)
        return SS_CATEGORY_COLLECTIVE;
    if (name.role == SS_KINETO_BACKWARD_NODE || (span->forward_thread && name.role != SS_KINETO_BACKWARD))
        return SS_CATEGORY_BACKWARD_NODE;
    bool is_inner_step = name.role == SS_KINETO_PLAIN && span->end <= lane->operator_end;
    if (!name.has_namespace && span->sequence < 0 && !is_inner_step)
        return SS_CATEGORY_ANNOTATION;
    lane->operator_end = SS_MAX(lane->operator_end, span->end);
    return SS_CATEGORY_OPERATOR;
}

static int category_of(placer *p, ss_ascend_lane *lane, const ss_ascend_span *span)
{
    switch ((ss_ascend_track)span->track) {
    case SS_TRACK_OPERATOR:
        return operator_category(p, lane, span);
    case SS_TRACK_PYTHON:
        return SS_CATEGORY_PYTHON;
    case SS_TRACK_ENQUEUE:
    case SS_TRACK_RUNTIME:
        return SS_CATEGORY_RUNTIME;
    case SS_TRACK_DEQUEUE:
        return SS_CATEGORY_OTHER;
    case SS_TRACK_COLLECTOR:
        return SS_CATEGORY_COLLECTOR;
    case SS_TRACK_DEVICE:
        return task_category(p, span);
    case SS_TRACK_COLLECTIVE:
        return ss_starts_with(ss_text(p->profile->process, lane->name), "Plane") ? NOT_STORED : SS_CATEGORY_COMM_KERNEL;
    default:
        return NOT_STORED;
    }
}

static int by_thread_and_start(const void *left, const void *right)
{
    const ss_ascend_dequeue *a = left;
    const ss_ascend_dequeue *b = right;
    return a->tid != b->tid ? SS_COMPARE(a->tid, b->tid) : SS_COMPARE(a->begin, b->begin);
}

static const ss_ascend_dequeue *dequeue_around(const ss_ascend_profile *profile, const ss_ascend_place *place)
{
    const ss_ascend_dequeue *dequeues = profile->dequeues.items;
    const ss_ascend_dequeue here = {place->tid, place->time};
    size_t begun = ss_bisect(i, profile->dequeues.count, by_thread_and_start(&dequeues[i], &here) <= 0);
    const ss_ascend_dequeue *last = begun ? &dequeues[begun - 1] : NULL;
    return last && last->tid == place->tid && place->time <= last->end ? last : NULL;
}

/* A task's launch is the Enqueue whose Dequeue made the runtime call. Without a task queue, there is only an arrow from
 * the operator's start. Then a launch of zero length is added there. */
static uint64_t find_launch(placer *p, const ss_ascend_span *task)
{
    ss_ascend_profile *profile = p->profile;
    const ss_ascend_place *call = ss_ascend_flow_start(&profile->launches, task);
    const ss_ascend_dequeue *dequeue = call ? dequeue_around(profile, call) : NULL;
    if (dequeue && dequeue->correlation)
        return dequeue->correlation;
    const ss_ascend_place *start = ss_ascend_flow_start(&profile->operators, task);
    if (!start)
        return 0;
    ss_record launch = {.time = start->time,
                        .thread = ss_find_thread(profile->process, &profile->threads, (ss_thread){.id = start->tid}),
                        .kind = SS_EVENT_BEGIN,
                        .flags = SS_RANGE_ASYNC,
                        .range = {.end = start->time,
                                  .sequence = SS_UNKNOWN,
                                  .correlation = UINT64_MAX - p->launches_made++,
                                  .name = ss_names_intern_string(&profile->process->names, "torch_to_npu"),
                                  .category = SS_CATEGORY_RUNTIME}};
    ss_store_add(profile->store, &launch);
    return launch.range.correlation;
}

static void store_span(placer *p, ss_ascend_lane *lane, const ss_ascend_span *span, ss_category category)
{
    ss_ascend_profile *profile = p->profile;
    ss_record record = {.time = span->begin,
                        .thread = ss_ascend_is_on_device(span->track) ? stream_of(profile, lane, span->track)
                                                                      : host_thread_of(profile, lane),
                        .stack = span->stack,
                        .kind = SS_EVENT_BEGIN,
                        .range = {.end = span->end,
                                  .sequence = span->sequence,
                                  .correlation = span->track == SS_TRACK_ENQUEUE ? span->correlation : 0,
                                  .name = span->name,
                                  .detail = span->detail,
                                  .forward_thread = span->forward_thread,
                                  .category = (uint8_t)category}};
    if (span->track == SS_TRACK_OPERATOR || span->track == SS_TRACK_PYTHON)
        record.tag = facts_of(p, span->name).role;
    /* torch_npu counts runtime calls in their operator's self time, and CANN's clock can make them overlap two
     * operators. So they are not nested. */
    if (category == SS_CATEGORY_RUNTIME)
        record.flags = SS_RANGE_ASYNC;
    if (ss_is_device_work(category))
        record.range.correlation = find_launch(p, span);
    if (span->track == SS_TRACK_OPERATOR) {
        profile->process->pid = SS_MAX(span->pid, 0);
        ss_ascend_show_operator(profile, span, record.thread);
    }
    ss_store_add(profile->store, &record);
}

static void see_span(void *context, ss_record *record)
{
    placer *p = context;
    ss_ascend_profile *profile = p->profile;
    ss_ascend_span span;
    if (!ss_ascend_span_of(profile, record, &span) || profile->process->out_of_memory)
        return;
    ss_ascend_lane *lane = &profile->lanes.items[record->thread];
    profile->begin = SS_MIN(profile->begin, span.begin);
    if (span.track == SS_TRACK_OPERATOR || span.track == SS_TRACK_PYTHON)
        ss_ascend_add_modules(profile, lane, &span);
    int category = category_of(p, lane, &span);
    if (category != NOT_STORED)
        store_span(p, lane, &span, (ss_category)category);
    if (category == SS_CATEGORY_KERNEL)
        p->computing += (double)(span.end - span.begin);
    else if (category == SS_CATEGORY_MEMCPY)
        p->copying += (double)(span.end - span.begin);
    p->unknown += span.track == SS_TRACK_UNKNOWN;
}

static ss_status report(const placer *sums, ss_error *err)
{
    const ss_ascend_profile *profile = sums->profile;
    /* The stated time is the union of the kernels, which cannot exceed their sum. A smaller sum means that some are
     * lost. */
    const double rounding = 0.99;
    if (sums->computing < rounding * (double)profile->stated_computing)
        ss_process_add_flaw(profile->process, "step_trace_time.csv has %s of computing, but the kernels come to %s",
                            ss_format_time((double)profile->stated_computing).text,
                            ss_format_time(sums->computing).text);
    ss_trace *trace = profile->load->trace;
    if (sums->copying > 0)
        SS_TRY(ss_trace_add_remark(trace, err,
                                   "copies took %s on the device, which is idle time as in step_trace_time.csv",
                                   ss_format_time(sums->copying).text));
    if (sums->unknown)
        SS_TRY(ss_trace_add_remark(
            trace, err, "passed over %" PRIu64 " events that are neither host calls nor device tasks", sums->unknown));
    return SS_OK;
}

ss_status ss_ascend_store_spans(ss_ascend_profile *profile, ss_error *err)
{
    placer p = {.profile = profile};
    ss_vec_sort(&profile->dequeues, by_thread_and_start);
    ss_status status = ss_store_visit(profile->spans, see_span, &p, err);
    ss_vec_release(&p.names);
    ss_map_release(&p.task_categories);
    SS_TRY(status);
    /* The labels and Python calls are PyTorch's own, so steps, phases and stacks follow as in its traces. */
    ss_kineto_import import = {.process = profile->process, .store = profile->store};
    SS_TRY(ss_kineto_sweep(&import, err));
    return report(&p, err);
}
