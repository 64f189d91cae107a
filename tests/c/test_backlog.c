/* Small blocks that wait in the backlog are all recorded, in order with other threads' events. */
#include "base/file.h"
#include "check.h"
#include "model/cursor.h"
#include "read/open.h"
#include "record/events/activities.h"
#include "record/events/cpu_blocks.h"

#include <unistd.h>

enum { SLOTS = 96, TURNS = 200000, TURNS_PER_STEP = 1500, LONGEST_WAIT_MS = 60000 };

static char folder[4096];
static _Alignas(64) char heap[SLOTS][64];

static void start(void)
{
    ss_record_options options = {.size = sizeof options, .folder = folder, .level = SS_LEVEL_LIGHT};
    CHECK_EQUAL(ss_start(&options, NULL), SS_OK);
}

/* Which makes the caller the training thread. */
static void update(void)
{
    static const ss_activity activity = {.kind = SS_ACTIVITY_UPDATE, .identity = 1};
    ss_record_activity_end(&activity, ss_record_activity_begin(&activity));
}

typedef struct replay {
    int64_t allocations[2], frees[2]; /* on the first thread that had any, and on the others */
    int64_t bytes, peak, logged_peak;
    bool takes_address_in_use;
} replay;

static replay read_back(void)
{
    replay sum = {0};
    ss_trace *trace;
    ss_cursor *cursor;
    CHECK_EQUAL(ss_trace_open(&(const char *){folder}, 1, NULL, &trace, NULL), SS_OK);
    CHECK_EQUAL(ss_cursor_open(trace->processes.items[0], SS_WANT_ALL, &cursor, NULL), SS_OK);
    bool in_use[SLOTS] = {0};
    int64_t first_thread = -1;
    for (const ss_event *event; (event = ss_cursor_next(cursor));) {
        if (event->kind != SS_EVENT_ALLOC && event->kind != SS_EVENT_FREE)
            continue;
        first_thread = first_thread < 0 ? event->thread : first_thread;
        bool allocates = event->kind == SS_EVENT_ALLOC;
        size_t slot = (event->block.address - (uintptr_t)heap) / sizeof *heap;
        CHECK(slot < SLOTS);
        sum.takes_address_in_use |= allocates && in_use[slot];
        in_use[slot] = allocates;
        (allocates ? sum.allocations : sum.frees)[event->thread != first_thread]++;
        sum.bytes += allocates ? event->block.bytes : -event->block.bytes;
        sum.peak = SS_MAX(sum.peak, sum.bytes);
    }
    CHECK_EQUAL(ss_cursor_close(cursor, NULL), SS_OK);
    const ss_process *process = trace->processes.items[0];
    sum.logged_peak = process->peaks.count ? process->peaks.items[0].bytes : 0;
    ss_trace_destroy(trace);
    return sum;
}

static replay stop_and_read_back(void)
{
    CHECK_EQUAL(ss_stop(NULL), SS_OK);
    replay sum = read_back();
    CHECK_EQUAL(sum.logged_peak, sum.peak);
    CHECK_EQUAL(ss_folder_remove(folder, NULL), SS_OK);
    return sum;
}

/* Stands for an allocator: any thread may take a free slot, or give back one in use. */
static _Atomic int64_t slot_bytes[SLOTS]; /* -1 while a thread is at it */
static atomic_int others_at_work = 2;

typedef struct worker {
    uint64_t random;
    bool trains;
    int64_t allocations, frees;
} worker;

static void *work(void *argument)
{
    worker *self = argument;
    for (int turn = 0; self->trains ? turn < TURNS || others_at_work : turn < TURNS / 100; turn++) {
        if (self->trains && turn % TURNS_PER_STEP == 0)
            update();
        if (turn % (self->trains ? 1000 : 10) == 5)
            usleep(20); /* so that they take turns on any number of cores */
        self->random = self->random * 6364136223846793005U + 1442695040888963407U;
        size_t slot = (self->random >> 40) % SLOTS;
        int64_t bytes = atomic_exchange(&slot_bytes[slot], -1);
        if (bytes > 0) {
            ss_record_cpu_free(heap[slot]);
            self->frees++;
            slot_bytes[slot] = 0;
        } else if (!bytes) {
            bytes = 1 + (int64_t)(self->random >> 20) % (SS_LARGEST_BUFFERED_BLOCK + 200);
            ss_record_cpu_alloc(heap[slot], (size_t)bytes);
            self->allocations++;
            slot_bytes[slot] = bytes;
        }
    }
    others_at_work -= !self->trains;
    return NULL;
}

static void test_threads_that_free_each_others_blocks(void)
{
    start();
    update();
    ss_record_cpu_alloc(heap[0], 1);
    ss_record_cpu_free(heap[0]);
    CHECK(ss_own_writer->next_buffered);
    worker workers[] = {{1, true, 1, 1}, {2}, {3}};
    pthread_t threads[2];
    for (size_t i = 0; i < SS_COUNT(threads); i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, work, &workers[i + 1]), 0);
    work(&workers[0]);
    for (size_t i = 0; i < SS_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    replay sum = stop_and_read_back();
    int64_t left = 0;
    for (size_t slot = 0; slot < SLOTS; slot++)
        left += slot_bytes[slot];
    CHECK_EQUAL(sum.bytes, left);
    CHECK(!sum.takes_address_in_use);
    CHECK_EQUAL(sum.allocations[0], workers[0].allocations);
    CHECK_EQUAL(sum.frees[0], workers[0].frees);
    CHECK_EQUAL(sum.allocations[1], workers[1].allocations + workers[2].allocations);
    CHECK_EQUAL(sum.frees[1], workers[1].frees + workers[2].frees);
}

static void *allocate_and_leave(void *address)
{
    update();
    ss_record_cpu_alloc(address, 100);
    return NULL;
}

static void test_nothing_is_left_waiting(void)
{
    start();
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, NULL, allocate_and_leave, heap[0]), 0);
    pthread_join(thread, NULL);
    CHECK_EQUAL(read_back().bytes, 100);

    allocate_and_leave(heap[1]);
    ss_record_cpu_alloc(heap[2], SS_LARGEST_BUFFERED_BLOCK + 1);
    CHECK_EQUAL(read_back().allocations[1], 2);

    ss_record_cpu_alloc(heap[3], 100); /* and then the thread hangs */
    for (int waited = 0; read_back().allocations[1] < 3; waited += 50) {
        CHECK(waited < LONGEST_WAIT_MS);
        usleep(50000);
    }
    ss_record_cpu_alloc(heap[4], 100);
    CHECK_EQUAL(stop_and_read_back().allocations[1], 4);
}

static void test_a_block_whose_free_was_missed_is_replaced(void)
{
    start();
    allocate_and_leave(heap[0]);
    update();
    ss_record_cpu_alloc(heap[0], 30);
    ss_record_cpu_alloc(heap[0], 5);
    CHECK_EQUAL(stop_and_read_back().bytes, 5);
}

typedef struct told {
    uint64_t address;
    int64_t bytes; /* less than 0 for a free */
    uint32_t stack;
    int64_t earliest, latest;
} told;

static uint32_t present_stack;

static uint32_t give_present_stack(ss_writer *writer)
{
    (void)writer;
    return present_stack;
}

/* Tells the recorder of a block at a made-up address. They are near and far, aligned and not. */
static told tell(int64_t *live, size_t slot, uint64_t random)
{
    told fact = {(slot % 16 == 15 ? UINT64_C(0x7f12) << 32 : 0) + 0xfff00000U + slot * (slot % 7 ? 0x4000 : 0x4001)};
    const void *address = (const void *)(uintptr_t)fact.address; // NOLINT(performance-no-int-to-ptr)
    if (live[slot]) {
        fact.bytes = -live[slot];
        ss_record_cpu_free(address);
    } else {
        fact.bytes = random % 5 ? 1 + (int64_t)(random >> 8) % 300 : SS_LARGEST_BUFFERED_BLOCK;
        fact.stack = present_stack = 1 + (uint32_t)(random >> 4) % 3;
        ss_record_cpu_alloc(address, (size_t)fact.bytes);
    }
    live[slot] += fact.bytes;
    return fact;
}

static void check_events(const told *facts, size_t count)
{
    ss_trace *trace;
    ss_cursor *cursor;
    CHECK_EQUAL(ss_trace_open(&(const char *){folder}, 1, NULL, &trace, NULL), SS_OK);
    CHECK_EQUAL(ss_cursor_open(trace->processes.items[0], SS_WANT_ALL, &cursor, NULL), SS_OK);
    const told *fact = facts;
    int64_t time = 0;
    for (const ss_event *event; (event = ss_cursor_next(cursor));) {
        if (event->kind != SS_EVENT_ALLOC && event->kind != SS_EVENT_FREE)
            continue;
        CHECK(fact < facts + count);
        CHECK_EQUAL(event->block.address, fact->address);
        CHECK_EQUAL(event->kind == SS_EVENT_ALLOC ? event->block.bytes : -event->block.bytes, fact->bytes);
        if (fact->stack)
            CHECK_EQUAL(ss_stack_frame(trace->processes.items[0], event->block.stack)->line, fact->stack);
        CHECK(event->time > time && event->time >= fact->earliest && event->time <= fact->latest);
        time = event->time;
        fact++;
    }
    CHECK_EQUAL(fact - facts, count);
    CHECK_EQUAL(ss_cursor_close(cursor, NULL), SS_OK);
    ss_trace_destroy(trace);
}

static void test_each_block_reads_back_as_it_was_and_within_its_step(void)
{
    enum { STEPS = 60, EACH = 700, PLACES = 400, CLOCK_SLACK_NS = 1000000 };
    static told facts[STEPS * EACH];
    static int64_t live[PLACES];
    start();
    update();
    ss_recording *recording = ss_own_writer->recording;
    for (uint32_t line = 1; line <= 3; line++)
        CHECK_EQUAL(ss_define_frame(&recording->definitions, (ss_frame_definition){.line = line}), line);
    ss_set_stack_walker(give_present_stack);
    uint64_t random = 1;
    for (told *first = facts; first < facts + SS_COUNT(facts); first += EACH) {
        size_t step = (size_t)(first - facts) / EACH;
        usleep(3 * CLOCK_SLACK_NS / 1000);
        int64_t earliest = ss_clock_now(&recording->clock);
        for (size_t i = 0; i < EACH; i++) {
            random = random * 6364136223846793005U + 1442695040888963407U;
            /* Blocks that die at once, that outlive a backlog, and that are freed in the order of their births. */
            size_t slot = step % 3 == 0 ? (random >> 40) % 6 : step % 3 == 1 ? (random >> 40) % PLACES : i % 140;
            first[i] = tell(live, slot, random >> 33);
            if (random >> 58 == 0)
                ss_record_cpu_free(heap[0]); /* of which it has never heard */
        }
        update();
        for (size_t i = 0; i < EACH; i++) {
            first[i].earliest = recording->clock.epoch_origin + earliest - CLOCK_SLACK_NS;
            first[i].latest = recording->clock.epoch_origin + ss_own_writer->position.time;
        }
    }
    ss_set_stack_walker(NULL);
    CHECK_EQUAL(ss_stop(NULL), SS_OK);
    check_events(facts, SS_COUNT(facts));
    CHECK_EQUAL(ss_folder_remove(folder, NULL), SS_OK);
}

int main(void)
{
    snprintf(folder, sizeof folder, "%s/stepscope-test-XXXXXX", ss_scratch_folder());
    CHECK(mkdtemp(folder));
    test_threads_that_free_each_others_blocks();
    test_nothing_is_left_waiting();
    test_a_block_whose_free_was_missed_is_replaced();
    test_each_block_reads_back_as_it_was_and_within_its_step();
    return 0;
}
