#include "record/step_log.h"

#include "capture/slice_record.h"
#include "capture/statements.h"
#include "record/writer.h"

#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SNAPSHOTS_PER_FULL_ONE = 512 }; /* so that a damaged record misleads for only so long */
enum { NEGLIGIBLE_PART = 20 };

ss_status ss_step_log_create(ss_step_log *steps, const char *folder, ss_error *err)
{
    pthread_mutex_init(&steps->lock, NULL);
    ss_usage_meter_start(&steps->meter, folder);
    steps->log.slides = true;
    return ss_log_create(&steps->log, folder, SS_STEPS_FILE, SS_STEP_LOG_WINDOW, err);
}

void ss_step_log_release(ss_step_log *steps)
{
    ss_log_release(&steps->log);
}

static SS_HOT void append(ss_session *session, ss_record_type type)
{
    size_t size_before = session->steps.log.file.size;
    if (SS_UNLIKELY(!ss_log_append(&session->steps.log, type))) {
        session->steps.has_lost_totals = true;
        ss_session_lose(session, SS_LOSS_STEPS);
    } else if (session->steps.log.file.size != size_before) {
        ss_tail_nudge(&session->tail); /* the cap may be near */
    }
}

/* Writes each device's peak that has risen. The log may have to grow, so that is done outside the state lock. */
static void log_peaks(ss_session *session)
{
    for (size_t i = 0;; i++) {
        ss_lock_state(session);
        ss_device_total *total = i < session->ledger.totals.count ? &session->ledger.totals.items[i] : NULL;
        ss_device_total seen = total ? *total : (ss_device_total){0};
        if (total)
            total->logged_peak = total->peak;
        ss_unlock_state(session);
        if (!total)
            return;
        if (seen.peak == seen.logged_peak)
            continue;
        ss_buffer_varint(&session->steps.log.payload, seen.device);
        ss_buffer_varint(&session->steps.log.payload, (uint64_t)seen.peak);
        ss_buffer_varint(&session->steps.log.payload, (uint64_t)seen.peak_time);
        append(session, SS_RECORD_PEAK);
    }
}

static SS_RARE ss_usage read_usage(ss_session *session, size_t ledger_memory)
{
    size_t heap = ledger_memory + ss_definitions_memory(&session->definitions) + atomic_load(&session->drain.memory) +
                  session->steps.log.waiting.length;
    pthread_mutex_lock(&session->tail.lock);
    size_t files = session->tail.chunk_count * SS_CHUNK_SIZE;
    pthread_mutex_unlock(&session->tail.lock);
    files += atomic_load(&session->definitions.log.length) + atomic_load(&session->steps.log.length) -
             session->steps.log.file.start;
    return ss_usage_read(&session->steps.meter, heap, files);
}

static void count_if_accounted(ss_step_log *steps, const ss_slice *slice)
{
    int64_t unaccounted = slice->phases[SS_PHASE_OTHER] + slice->phases[SS_PHASE_DATA];
    uint64_t before = atomic_load_explicit(&steps->accounted_slices, memory_order_relaxed);
    bool accounted = unaccounted < (slice->end - slice->begin) / NEGLIGIBLE_PART;
    atomic_store_explicit(&steps->accounted_slices, accounted ? before + 1 : 0, memory_order_relaxed);
}

/* Under the step log's lock. */
static SS_HOT uint64_t cut_slice(ss_session *session, int64_t flags, int64_t time)
{
    int saved = errno;
    ss_step_log *steps = &session->steps;
    ss_buffer *payload = &steps->log.payload;
    ss_slice slice = ss_slicer_cut(&steps->slicer, flags, time);
    slice.delay = ss_delay_take(&steps->delay, &slice);
    count_if_accounted(steps, &slice);
    bool boundary = ss_slicer_may_end_step(&steps->slicer, &slice);
    if (boundary)
        ss_buffer_varint(payload, (uint64_t)slice.end);
    size_t empty_length = payload->length;

    ss_lock_state(session);
    if (SS_UNLIKELY(steps->has_lost_totals) && !steps->log.waiting.length) {
        steps->has_lost_totals = false;
        ss_ledger_forget_logged(&session->ledger);
    }
    slice.peak_bytes = ss_ledger_take_recent_peak(&session->ledger);
    if (boundary)
        ss_ledger_encode_sites(&session->ledger, ++steps->snapshots % SNAPSHOTS_PER_FULL_ONE == 0, payload);
    size_t ledger_memory = ss_ledger_memory(&session->ledger);
    ss_unlock_state(session);

    if (payload->length > empty_length)
        append(session, SS_RECORD_SITES);
    payload->length = 0;
    log_peaks(session);
    if (boundary && ss_usage_is_due(&steps->meter, slice.end))
        steps->usage = read_usage(session, ledger_memory);
    if (boundary)
        slice.usage = steps->usage;
    ss_live_step_add(&steps->live, &slice);
    ss_slice_encode(&slice, payload);
    append(session, SS_RECORD_SLICE);
    errno = saved;
    if (!boundary)
        return 0;
    uint64_t boundaries = atomic_load_explicit(&steps->boundaries, memory_order_relaxed) + 1;
    atomic_store_explicit(&steps->boundaries, boundaries, memory_order_relaxed);
    return boundaries;
}

void ss_step_log_finish(ss_session *session)
{
    if (!atomic_load(&session->failed))
        cut_slice(session, SS_SLICE_LAST, ss_clock_now(&session->clock));
}

void ss_step_log_close(ss_session *session, const char *cut_short)
{
    ss_step_log *steps = &session->steps;
    int64_t now = ss_clock_now(&session->clock);
    ss_buffer_varint(&steps->log.payload, (uint64_t)SS_MAX(now, session->state_time));
    ss_buffer_counted(&steps->log.payload, cut_short, cut_short ? strlen(cut_short) : 0);
    ss_buffer_varint(&steps->log.payload, session->drain.broken ? 0 : session->drain.place.batches);
    ss_log_close(&steps->log);
}

/* The thread that runs backward passes and updates is the one that trains. Until one has, the main thread is preferred
 * to, say, one that prefetches batches. */
static bool is_training_thread(ss_step_log *steps, const ss_writer *writer, ss_activity_kind kind)
{
    if (steps->training_thread == writer->thread)
        return true;
    if ((steps->slicer.depth || steps->suspended) && steps->training_thread)
        return false;
    bool trained = steps->slicer.seen & (SS_SLICE_BACKWARD | SS_SLICE_UPDATE);
    bool first_work = kind == SS_ACTIVITY_FORWARD && !(steps->slicer.seen & SS_SLICE_FORWARD);
    if (kind == SS_ACTIVITY_BACKWARD || kind == SS_ACTIVITY_UPDATE || (!trained && first_work) ||
        (!trained && ss_activity_phase(kind) != SS_PHASE_COUNT && syscall(SYS_gettid) == getpid()))
        steps->training_thread = writer->thread;
    return steps->training_thread == writer->thread ||
           (!steps->training_thread && (kind == SS_ACTIVITY_OWN_PAUSE || kind == SS_ACTIVITY_COMPILE));
}

/* Under the step log's lock. */
static SS_HOT void report_observations(ss_step_log *steps, const ss_writer *writer, int64_t time)
{
    uint64_t samples =
        atomic_load_explicit(&steps->samples, memory_order_relaxed) ? atomic_exchange(&steps->samples, 0) : 0;
    ss_sample_count count = {.fetching = samples >> SS_SAMPLE_FETCHING * SS_SAMPLE_BITS & SS_SAMPLE_MASK,
                             .preparing = samples >> SS_SAMPLE_PREPARING * SS_SAMPLE_BITS & SS_SAMPLE_MASK};
    count.all = count.fetching + count.preparing + (samples & SS_SAMPLE_MASK);
    ss_slicer_observe(&steps->slicer, count, writer->graph.began, time);
}

static void prolong(ss_step_log *steps, int64_t time)
{
    atomic_store_explicit(&steps->samples, 0, memory_order_relaxed);
    ss_slicer_prolong(&steps->slicer, time);
}

static ss_range_fact describe(ss_activity_kind kind)
{
    ss_range_fact fact = {.name = ss_phase_name(ss_activity_phase(kind)), .category = SS_CATEGORY_PHASE};
    if (kind == SS_ACTIVITY_COLLECTOR)
        fact = (ss_range_fact){.name = "garbage collection", .category = SS_CATEGORY_COLLECTOR};
    if (kind == SS_ACTIVITY_OWN_PAUSE)
        fact = (ss_range_fact){.name = "stepscope", .category = SS_CATEGORY_OWN_PAUSE};
    if (kind == SS_ACTIVITY_COMPILE)
        fact = (ss_range_fact){.name = "torch.compile", .category = SS_CATEGORY_COMPILE};
    fact.name_length = strlen(fact.name);
    return fact;
}

/* Under the step log's lock, like the next. */
static SS_RARE void append_note(ss_session *session, const char *topic, const char *text, uint32_t stack, int64_t value)
{
    ss_buffer *payload = &session->steps.log.payload;
    ss_buffer_varint(payload, (uint64_t)ss_clock_now(&session->clock));
    ss_buffer_counted(payload, topic, strlen(topic));
    ss_buffer_counted(payload, text, strlen(text));
    ss_buffer_varint(payload, stack);
    ss_buffer_signed(payload, value);
    append(session, SS_RECORD_NOTE);
}

/* The step that runs out of memory may never log its slice. */
static void note_batch_size(ss_session *session)
{
    ss_step_log *steps = &session->steps;
    int64_t samples = steps->slicer.slice.forwarded.samples;
    int64_t size = steps->slicer.slice.forwarded.bytes;
    if (samples && (samples != steps->noted_batch.samples || size > steps->noted_batch.bytes)) {
        steps->noted_batch = steps->slicer.slice.forwarded;
        char bytes[24];
        snprintf(bytes, sizeof bytes, "%lld", (long long)size);
        append_note(session, SS_NOTE_BATCH, bytes, 0, samples);
    }
}

SS_HOT void ss_record_prelude(void)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return;
    writer->prelude = ss_clock_now(&writer->session->clock);
    ss_writer_leave(writer);
}

SS_HOT void ss_record_update_coda(void)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return;
    ss_step_log *steps = &writer->session->steps;
    writer->prelude = 0;
    pthread_mutex_lock(&steps->lock);
    if (steps->training_thread == writer->thread && steps->slicer.last_phase == SS_PHASE_OPTIMIZER)
        prolong(steps, ss_clock_now(&writer->session->clock));
    pthread_mutex_unlock(&steps->lock);
    ss_writer_leave(writer);
}

SS_HOT ss_activity_ticket ss_record_activity_begin(const ss_activity *activity)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return (ss_activity_ticket){0};
    ss_step_log *steps = &writer->session->steps;
    ss_range_fact fact = describe(activity->kind);
    ss_activity_ticket ticket = {.range = ss_write_range_begin(writer, &fact)};
    pthread_mutex_lock(&steps->lock);
    ticket.sliced = ticket.range && is_training_thread(steps, writer, activity->kind);
    if (ticket.sliced) {
        writer->may_wait = writer->session->level == SS_LEVEL_LIGHT;
        bool wrapped = activity->kind == SS_ACTIVITY_UPDATE || ss_activity_phase(activity->kind) == SS_PHASE_BACKWARD;
        int64_t time = wrapped && writer->prelude ? writer->prelude : writer->position.time;
        /* A lone operator, such as a compiled function, may have no numbered one after it to show that it made a node.
         */
        if (ss_activity_phase(activity->kind) == SS_PHASE_BACKWARD && !writer->graph.began &&
            writer->graph.candidate < time)
            writer->graph.began = writer->graph.candidate;
        report_observations(steps, writer, time);
        ss_slicer_begin(&steps->slicer, activity, time);
        note_batch_size(writer->session);
    }
    if (!ss_activity_interrupts(activity->kind)) {
        writer->graph = (ss_graph_watch){0};
        writer->prelude = 0;
    }
    pthread_mutex_unlock(&steps->lock);
    ss_writer_leave(writer);
    return ticket;
}

SS_HOT uint64_t ss_record_activity_end(const ss_activity *activity, ss_activity_ticket ticket)
{
    ss_writer *writer = ticket.range ? ss_writer_enter() : NULL;
    if (!writer)
        return 0;
    ss_step_log *steps = &writer->session->steps;
    uint64_t boundary = 0;
    if (ss_write_range_end(writer, ticket.range) && ticket.sliced) {
        pthread_mutex_lock(&steps->lock);
        report_observations(steps, writer, writer->position.time);
        if (!ss_activity_interrupts(activity->kind) || activity->kind == SS_ACTIVITY_COMPILE)
            writer->graph = (ss_graph_watch){0};
        if (ss_slicer_end(&steps->slicer, activity, writer->position.time)) {
            boundary = cut_slice(writer->session, 0, writer->position.time);
            prolong(steps, ss_clock_now(&writer->session->clock));
        }
        pthread_mutex_unlock(&steps->lock);
    }
    ss_writer_leave(writer);
    return boundary;
}

ss_open_activities ss_record_exchange_activities(ss_open_activities resumed)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return (ss_open_activities){0};
    ss_step_log *steps = &writer->session->steps;
    ss_open_activities left = {writer->session_number};
    pthread_mutex_lock(&steps->lock);
    if (steps->training_thread == writer->thread) {
        size_t depth = resumed.session_number == writer->session_number ? resumed.depth : 0;
        memcpy(left.kinds, resumed.kinds, sizeof left.kinds);
        left.depth = ss_slicer_exchange(&steps->slicer, left.kinds, depth, ss_clock_now(&writer->session->clock));
        steps->suspended += left.depth - depth;
    }
    pthread_mutex_unlock(&steps->lock);
    ss_writer_leave(writer);
    return left;
}

uint64_t ss_record_step_boundary(int64_t flag)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return 0;
    ss_session *session = writer->session;
    pthread_mutex_lock(&session->steps.lock);
    ss_write_waiting_blocks(session);
    int64_t now = SS_MAX(ss_clock_now(&session->clock), writer->position.time);
    report_observations(&session->steps, writer, now);
    writer->graph = (ss_graph_watch){0};
    uint64_t boundary = cut_slice(session, flag, now);
    pthread_mutex_unlock(&session->steps.lock);
    ss_writer_leave(writer);
    return boundary;
}

int64_t ss_record_latest_step(ss_slice *step)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return 0;
    ss_step_log *steps = &writer->session->steps;
    pthread_mutex_lock(&steps->lock);
    *step = *ss_live_step_read(&steps->live);
    int64_t count = steps->live.count;
    pthread_mutex_unlock(&steps->lock);
    ss_writer_leave(writer);
    return count;
}

/* With tensors on an accelerator, the training thread also waits for the threads that run backward. */
static bool may_await_backward(ss_session *session)
{
    const ss_slicer *slicer = &session->steps.slicer;
    bool in_backward = false;
    for (size_t i = 0; i < SS_MIN(slicer->depth, (size_t)SS_MAX_OPEN_ACTIVITIES); i++)
        in_backward |= ss_activity_phase(slicer->open[i]) == SS_PHASE_BACKWARD;
    bool on_accelerator = false;
    ss_lock_state(session);
    SS_VEC_EACH (const ss_device_total, total, &session->ledger.totals)
        on_accelerator |= total->device != 0;
    ss_unlock_state(session);
    return in_backward && on_accelerator;
}

int64_t ss_record_wait_begin(void)
{
    ss_writer *writer = ss_own_writer ? ss_writer_enter() : NULL;
    if (!writer)
        return 0;
    ss_step_log *steps = &writer->session->steps;
    int64_t now = 0;
    pthread_mutex_lock(&steps->lock);
    if (steps->training_thread == writer->thread && !may_await_backward(writer->session)) {
        now = SS_MAX(ss_clock_now(&writer->session->clock), writer->position.time);
        report_observations(steps, writer, now);
    }
    pthread_mutex_unlock(&steps->lock);
    ss_writer_leave(writer);
    return now;
}

void ss_record_wait_for_collective(int64_t began, bool only_queued)
{
    static const ss_activity wait = {.kind = SS_ACTIVITY_COMMUNICATION};
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return;
    ss_step_log *steps = &writer->session->steps;
    pthread_mutex_lock(&steps->lock);
    bool is_first_queued = only_queued && !steps->queues_collectives;
    steps->queues_collectives |= only_queued;
    /* A range that lasted past other facts was no single call. */
    if (steps->training_thread == writer->thread && (!only_queued || steps->slicer.now <= began)) {
        atomic_store_explicit(&steps->samples, 0, memory_order_relaxed);
        ss_slicer_begin(&steps->slicer, &wait, began);
        ss_slicer_end(&steps->slicer, &wait, ss_clock_now(&writer->session->clock));
    }
    pthread_mutex_unlock(&steps->lock);
    if (is_first_queued)
        ss_define_property(writer->session, SS_PROPERTY_QUEUES_COLLECTIVES, "yes");
    ss_writer_leave(writer);
}

void ss_step_log_add_pause(const ss_writer *writer, int64_t began)
{
    static const ss_activity pause = {.kind = SS_ACTIVITY_OWN_PAUSE};
    ss_step_log *steps = &writer->session->steps;
    int64_t now = ss_clock_now(&writer->session->clock);
    pthread_mutex_lock(&steps->lock);
    if (steps->training_thread == writer->thread) {
        ss_slicer_begin(&steps->slicer, &pause, began);
        ss_slicer_end(&steps->slicer, &pause, now);
    }
    pthread_mutex_unlock(&steps->lock);
    /* Threads that wait together keep the job waiting once. */
    int64_t counted_until = atomic_exchange(&steps->pause_end, now);
    atomic_fetch_add(&writer->session->paused, SS_MAX(now - SS_MAX(began, counted_until), 0));
}

void ss_record_note(const char *topic, const char *text, uint32_t stack, int64_t value)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return;
    ss_session *session = writer->session;
    pthread_mutex_lock(&session->steps.lock);
    ss_write_waiting_blocks(session);
    append_note(session, topic, text, stack, value);
    pthread_mutex_unlock(&session->steps.lock);
    ss_writer_leave(writer);
}
