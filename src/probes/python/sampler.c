#include "probes/python/remote_stack.h"

#include "probes/python/sampler.h"

#include "base/hash.h"
#include "base/system_time.h"
#include "record/events/notes.h"
#include "record/events/samples.h"
#include "record/os/quiet_thread.h"

#include <time.h>

enum {
    /* The same at every level. At ten samples a second, a stall of 30 ms is often charged to the wrong line. */
    INTERVAL_NS = 10000000,
    /* The interval at first. A short run that spends much time between its passes needs more samples. */
    FAST_INTERVAL_NS = 2000000,
    MAX_FAST_SAMPLES = 2000,
    FAST_RUN = 8,
    /* After this many samples in a row inside PyTorch's calls, sample less often. Such samples tell us little. */
    QUIET_RUN = 16,
    QUIET_INTERVAL_NS = 40000000,
    /* After this many slices with no unexplained time, a single sample between calls earns only one fast sample. */
    ACCOUNTED_RUN = 16,
    TIME_PER_COST = 100, /* deep stacks make samples rarer, not dearer */
    LONGEST_INTERVAL_NS = 50000000,
    ATTEMPTS = 3,
    LOOP_FRAMES = 64
};

/* The training thread writes these and the sampler reads them. A torn read costs one sample. */
static struct {
    _Atomic uint64_t session_number;
    _Atomic(const PyThreadState *) state;
    _Atomic(const ss_writer *) writer;
    _Atomic uint32_t thread;
    _Atomic(const void *) loop_codes[LOOP_FRAMES];
    _Atomic ptrdiff_t loop_offsets[LOOP_FRAMES]; /* where each made its call */
    atomic_int pauses;
} followed;

/* Where this code calls into the training step; -1 when it is no part of the loop. */
static ptrdiff_t loop_offset(const void *code)
{
    for (size_t i = 0; i < LOOP_FRAMES; i++) {
        const void *known = atomic_load_explicit(&followed.loop_codes[i], memory_order_relaxed);
        if (!known || known == code)
            return known ? atomic_load_explicit(&followed.loop_offsets[i], memory_order_relaxed) : -1;
    }
    return -1;
}

/* Whether the stack is waiting for a batch. A frame of the training loop waits in a `for` that leads to the step, or in
 * next() on a generator. Such a frame's kind is set to SS_FRAME_ITERATING. */
static bool is_fetching(ss_remote_stack *stack)
{
    bool fetching = false;
    for (size_t i = 0; i < stack->count; i++) {
        ss_remote_frame *frame = &stack->frames[i];
        const ss_remote_frame *callee = i ? frame - 1 : NULL;
        ptrdiff_t step = loop_offset(frame->code);
        if (step < 0) {
            fetching |= frame->fetches;
            continue;
        }
        bool waits = frame->definition.kind == SS_FRAME_ITERATING
                         ? frame->offset < step
                         : callee && callee->is_generator && loop_offset(callee->code) < 0;
        waits &= !(callee && callee->is_module_method);
        frame->definition.kind = waits ? SS_FRAME_ITERATING : SS_FRAME_PYTHON;
        fetching |= waits;
    }
    return fetching;
}

/* Whether the loop has started its next turn: the outermost frame that has moved since the latest pass is at an earlier
 * instruction. */
static bool is_above_pass(const ss_remote_stack *stack)
{
    for (size_t i = stack->count; i-- > 0;) {
        ptrdiff_t pass = loop_offset(stack->frames[i].code);
        if (pass >= 0 && stack->frames[i].offset != pass)
            return stack->frames[i].offset < pass;
    }
    return false;
}

/* True when the thread was outside every intercepted call. */
static bool take_sample(ss_writer *own, ss_remote_reader *reader)
{
    ss_remote_stack stack;
    bool read = false;
    for (int attempt = 0; attempt < ATTEMPTS && !read; attempt++)
        read = ss_remote_stack_read(reader, &own->recording->definitions, followed.state, followed.writer, &stack);
    if (!read || (!stack.count && !stack.base))
        return false;
    ss_sample_kind kind = SS_SAMPLE_PLAIN;
    if (!stack.base)
        kind = is_fetching(&stack) ? SS_SAMPLE_FETCHING : is_above_pass(&stack) ? SS_SAMPLE_PREPARING : kind;
    uint32_t id = stack.base;
    for (size_t i = stack.count; i-- > 0;) {
        stack.frames[i].definition.parent = id;
        id = ss_define_frame(&own->recording->definitions, stack.frames[i].definition);
    }
    ss_write_sample(own, followed.thread, id, kind);
    return !stack.base;
}

/* Sleeps for 0.5 to 1.5 times `interval`, so that samples cannot fall into step with the training loop. */
static void sleep_about(int64_t interval, uint64_t turn)
{
    nanosleep(&(struct timespec){.tv_nsec = interval / 2 + (int64_t)(ss_hash_pair(turn, 0) % (uint64_t)interval)},
              NULL);
}

typedef struct pace {
    int64_t spent; /* of the processor's time */
    int fast_left, inside_run;
    bool was_outside;
} pace;

static int64_t next_interval(pace *self, bool outside, bool steps_are_accounted)
{
    bool is_lone = outside && !self->was_outside && steps_are_accounted;
    self->was_outside = outside;
    if (outside && !is_lone)
        self->inside_run = 0;
    bool fast = (is_lone || self->inside_run < FAST_RUN) && self->fast_left > 0;
    int64_t shortest = is_lone || self->inside_run < QUIET_RUN ? INTERVAL_NS : QUIET_INTERVAL_NS;
    self->inside_run += self->inside_run < QUIET_RUN;
    self->fast_left -= fast;
    int64_t cost = ss_system_time(CLOCK_THREAD_CPUTIME_ID) - self->spent;
    self->spent += cost;
    return fast ? FAST_INTERVAL_NS : SS_MIN(SS_MAX(cost * TIME_PER_COST, shortest), LONGEST_INTERVAL_NS);
}

static void *run(void *session_number)
{
    ss_remote_reader reader = {0};
    pace pacing = {.fast_left = MAX_FAST_SAMPLES};
    int64_t interval = FAST_INTERVAL_NS;
    for (uint64_t turn = 0; !reader.forbidden; turn++) {
        sleep_about(interval, turn);
        ss_writer *own = ss_writer_enter();
        bool ours = own && own->session_number == (uintptr_t)session_number;
        if (ours) {
            bool outside = !followed.pauses && take_sample(own, &reader);
            interval = next_interval(&pacing, outside, own->recording->steps.accounted_slices >= ACCOUNTED_RUN);
        }
        if (own)
            ss_writer_leave(own);
        if (!ours)
            break;
    }
    if (reader.forbidden)
        ss_record_property("samples", "no");
    ss_remote_reader_release(&reader);
    return NULL;
}

static SS_RARE void start_thread(uint64_t session_number)
{
    pthread_t thread;
    if (ss_start_quiet_thread(&thread, "stepscope-stack", run,
                              (void *)(uintptr_t)session_number)) // NOLINT(performance-no-int-to-ptr)
        pthread_detach(thread);
    else
        ss_record_property("samples", "no");
}

/* Tells the sampler which frames are the training loop's. A frame that is now in a `for` is skipped: it is driving a
 * training loop that is itself a generator. */
static void publish_loop(void)
{
    size_t count = 0;
    for (const ss_py_frame *frame = SS_TOP_FRAME(PyThreadState_Get()); frame && count < LOOP_FRAMES;
         frame = SS_CALLING_FRAME(frame)) {
        const uint8_t *instruction = ss_frame_is_shim(frame) ? NULL : SS_FRAME_INSTRUCTION(frame);
        if (!instruction || ss_python_waits_for_item(instruction))
            continue;
        const PyCodeObject *code = SS_FRAME_CODE(frame);
        atomic_store_explicit(&followed.loop_offsets[count], instruction - (const uint8_t *)SS_FIRST_INSTRUCTION(code),
                              memory_order_relaxed);
        atomic_store_explicit(&followed.loop_codes[count++], code, memory_order_relaxed);
    }
    if (count < LOOP_FRAMES)
        atomic_store_explicit(&followed.loop_codes[count], NULL, memory_order_relaxed);
}

SS_HOT void ss_sampler_follow(bool in_loop)
{
    ss_writer *writer = ss_writer_visit();
    if (!writer)
        return;
    uint64_t session_number = writer->session_number;
    atomic_store_explicit(&followed.state, PyThreadState_Get(), memory_order_relaxed);
    atomic_store_explicit(&followed.writer, writer, memory_order_relaxed);
    atomic_store_explicit(&followed.thread, writer->thread, memory_order_relaxed);
    ss_writer_leave(writer);
    if (in_loop)
        publish_loop();
    if (atomic_load_explicit(&followed.session_number, memory_order_relaxed) != session_number) {
        followed.session_number = session_number;
        start_thread(session_number);
    }
}

void ss_sampler_pause(void)
{
    followed.pauses++;
}

void ss_sampler_resume(void)
{
    followed.pauses--;
}
