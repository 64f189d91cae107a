/* The recorder without Python: threads, races with start and stop, and the size cap, each read back. */
#include "analyze/results.h"
#include "base/file.h"
#include "base/hash.h"
#include "check.h"
#include "model/cursor.h"
#include "read/open.h"
#include "record/events/activities.h"
#include "record/events/operators.h"
#include "record/session/session.h"
#include "record/thread/writer.h"
#include "stepscope/record.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

enum { THREADS = 8, ROUNDS = 4000, SHORT_THREADS = 300, RESTARTS = 40 };
enum { CAP = 2 << 20, STEPS = 60000, PEAK_STEP = 20000, PEAK_BYTES = 1 << 30, LEAK_EVERY = 100, LEAK_BYTES = 4096 };

static char folder[4096];
static atomic_bool racing;

static void start(int64_t max_size)
{
    ss_record_options options = {.size = sizeof options, .folder = folder, .max_size = max_size};
    CHECK_EQUAL(ss_start(&options, NULL), SS_OK);
}

static ss_trace *open_capture(void)
{
    ss_trace *trace;
    CHECK_EQUAL(ss_trace_open(&(const char *){folder}, 1, NULL, &trace, NULL), SS_OK);
    return trace;
}

static void discard(ss_trace *trace)
{
    ss_trace_destroy(trace);
    CHECK_EQUAL(ss_folder_remove(folder, NULL), SS_OK);
}

typedef struct tally {
    int64_t ranges, allocations, frees, gaps, largest_block;
    ss_time first, last;
} tally;

static tally count_events(ss_process *process)
{
    tally sum = {0};
    ss_cursor *cursor;
    CHECK_EQUAL(ss_cursor_open(process, SS_WANT_ALL, &cursor, NULL), SS_OK);
    for (const ss_event *event; (event = ss_cursor_next(cursor));) {
        sum.first = sum.first ? sum.first : event->time;
        sum.last = event->time;
        sum.ranges += event->kind == SS_EVENT_BEGIN;
        sum.allocations += event->kind == SS_EVENT_ALLOC;
        sum.frees += event->kind == SS_EVENT_FREE;
        sum.gaps += event->kind == SS_EVENT_GAP;
        if (event->kind == SS_EVENT_ALLOC)
            sum.largest_block = SS_MAX(sum.largest_block, event->block.bytes);
    }
    CHECK_EQUAL(ss_cursor_close(cursor, NULL), SS_OK);
    return sum;
}

static void work_once(size_t bytes)
{
    char block;
    uint64_t range = ss_range_begin("work");
    ss_memory_allocated(&block, bytes);
    ss_memory_freed(&block);
    ss_range_end(range);
}

static void *work(void *rounds)
{
    for (int i = 0; i < *(const int *)rounds; i++) {
        work_once(64);
        if (i % 100 == 99)
            ss_next_step();
    }
    return NULL;
}

static void run_threads(int count, int rounds)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, work, &rounds), 0);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void test_no_thread_loses_an_event(void)
{
    start(0);
    run_threads(THREADS, ROUNDS);
    for (int i = 0; i < SHORT_THREADS; i += 4)
        run_threads(4, 1);
    CHECK_EQUAL(ss_stop(NULL), SS_OK);
    ss_trace *trace = open_capture();
    tally sum = count_events(trace->processes.items[0]);
    CHECK_EQUAL(sum.ranges, THREADS * ROUNDS + SHORT_THREADS);
    CHECK_EQUAL(sum.allocations, sum.ranges);
    CHECK_EQUAL(sum.frees, sum.ranges);
    CHECK_EQUAL(trace->processes.items[0]->steps.count, THREADS * ROUNDS / 100);
    CHECK(ss_trace_is_complete(trace));
    discard(trace);
}

static void *race(void *unused)
{
    while (racing) {
        work(&(int){100});
        usleep(50);
    }
    return unused;
}

static void test_start_and_stop_race_with_writers(void)
{
    pthread_t threads[4];
    racing = true;
    for (size_t i = 0; i < SS_COUNT(threads); i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, race, NULL), 0);
    for (int i = 0; i < RESTARTS; i++) {
        start(0);
        work_once(12345);
        usleep(1000);
        CHECK_EQUAL(ss_stop(NULL), SS_OK);
        ss_trace *trace = open_capture();
        CHECK_EQUAL(count_events(trace->processes.items[0]).largest_block, 12345);
        CHECK(ss_trace_is_complete(trace));
        discard(trace);
    }
    racing = false;
    for (size_t i = 0; i < SS_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
}

static bool has_flaw(const ss_process *process, const char *words)
{
    for (size_t i = 0; i < process->flaws.count; i++)
        if (strstr(process->flaws.items[i], words))
            return true;
    return false;
}

static void test_ranges_that_stay_open_keep_no_operator_out(void)
{
    char keys[2 * SS_MAX_DEPTH];
    start(0);
    for (size_t i = 0; i < sizeof keys; i++)
        ss_record_operator_begin(&(ss_operator_fact){.key = &keys[i], .name = "request", .sequence = -1});
    for (size_t i = 0; i < sizeof keys; i++)
        ss_record_operator_end(&keys[i]);
    CHECK_EQUAL(ss_stop(NULL), SS_OK);
    ss_trace *trace = open_capture();
    CHECK_EQUAL(count_events(trace->processes.items[0]).ranges, sizeof keys);
    CHECK(has_flaw(trace->processes.items[0], "the oldest were ended early") && !trace->processes.items[0]->loss);
    discard(trace);
}

static void record_a_long_leak(void)
{
    static char leaked[STEPS / LEAK_EVERY];
    start(CAP);
    for (int step = 0; step < STEPS; step++) {
        for (int i = 0; i < 4; i++)
            work_once(step == PEAK_STEP && !i ? PEAK_BYTES : 64);
        if (step % LEAK_EVERY == 0)
            ss_memory_allocated(&leaked[step / LEAK_EVERY], LEAK_BYTES);
        ss_next_step();
    }
    CHECK_EQUAL(ss_stop(NULL), SS_OK);
}

static void test_the_cap_keeps_what_matters(void)
{
    record_a_long_leak();
    CHECK(ss_folder_measure(folder).bytes <= CAP);
    ss_trace *trace = open_capture();
    ss_process *process = trace->processes.items[0];
    CHECK_EQUAL(process->steps.count, STEPS);
    CHECK(process->steps.items[PEAK_STEP].peak_bytes >= PEAK_BYTES);
    CHECK_EQUAL(process->peaks.items[0].bytes, PEAK_BYTES + PEAK_STEP / LEAK_EVERY * LEAK_BYTES);
    CHECK_EQUAL(ss_vec_last(&process->site_totals)->bytes, STEPS / LEAK_EVERY * LEAK_BYTES);
    /* Thinned or not, each total is that of the step in which it is dated. */
    SS_VEC_EACH (const ss_site_total, total, &process->site_totals) {
        int64_t step = ss_steps_find(&process->steps, total->time - 1);
        CHECK(step == SS_UNKNOWN || total->blocks == step / LEAK_EVERY + 1);
    }
    tally sum = count_events(process);
    CHECK(sum.gaps > 0);
    CHECK_EQUAL(sum.largest_block, PEAK_BYTES);
    CHECK(sum.first <= process->steps.items[0].end && sum.last >= ss_vec_last(&process->steps)->begin);
    CHECK(has_flaw(process, "dropped to stay under the size cap of 2") && has_flaw(process, "thinned"));
    CHECK_EQUAL(process->flaws.count, 2);
    discard(trace);
}

static void await_second_segment(void)
{
    char own[PATH_MAX];
    char path[2 * PATH_MAX];
    CHECK(ss_session_folder(own, sizeof own));
    snprintf(path, sizeof path, "%s/000002.segment", own);
    while (access(path, F_OK) != 0) { /* nothing is written until enough events have gathered */
        for (int i = 0; i < 1000; i++)
            work_once(64);
        usleep(1000);
    }
}

/* The peak is a large block on top of a leak, in the middle of the run and far past the event limit. */
static void test_the_peak_of_a_long_run_has_owners(void)
{
    static char leaked[STEPS / LEAK_EVERY];
    const ss_activity update = {.kind = SS_ACTIVITY_UPDATE, .identity = 1};
    setenv("STEPSCOPE_SEGMENT_SIZE", "65536", 1);
    start(0);
    unsetenv("STEPSCOPE_SEGMENT_SIZE");
    for (int step = 0; step < STEPS; step++) {
        if (step == PEAK_STEP - LEAK_EVERY)
            await_second_segment();
        ss_activity_ticket ticket = ss_record_activity_begin(&update);
        work_once(step == PEAK_STEP ? PEAK_BYTES : 64);
        if (step % LEAK_EVERY == 0)
            ss_memory_allocated(&leaked[step / LEAK_EVERY], LEAK_BYTES);
        ss_record_activity_end(&update, ticket);
    }
    CHECK_EQUAL(ss_stop(NULL), SS_OK);
    ss_trace *trace = open_capture();
    ss_results results;
    CHECK_EQUAL(ss_results_compute(trace, &(ss_results_options){.event_limit = 1000}, SS_FACT_PEAK, &results, NULL),
                SS_OK);
    CHECK(ss_results_steps_within_limit(&results) > 0 && results.peak.has_owners);
    CHECK_EQUAL(ss_by_owner_total(&results.peak.owners), PEAK_BYTES + PEAK_STEP / LEAK_EVERY * LEAK_BYTES);
    CHECK_EQUAL(results.peak.owners.bytes[SS_OWNER_LEAKED], PEAK_STEP / LEAK_EVERY * LEAK_BYTES);
    CHECK(ss_trace_is_complete(trace));
    ss_process *process = trace->processes.items[0];
    const ss_step *step = &process->steps.items[PEAK_STEP];
    ss_cursor *cursor;
    CHECK_EQUAL(ss_cursor_open(process, SS_WANT_MEMORY, &cursor, NULL), SS_OK);
    ss_cursor_narrow(cursor, step->begin, step->end);
    CHECK_EQUAL(ss_cursor_next(cursor)->kind, SS_EVENT_GAP); /* the earlier segments are not read */
    CHECK_EQUAL(ss_cursor_close(cursor, NULL), SS_OK);
    ss_results_release(&results);
    discard(trace);
}

static void test_live_blocks_that_pass_the_cap_are_reported_once(void)
{
    enum { BLOCKS = 150000 };
    static char blocks[BLOCKS];
    FILE *said = tmpfile();
    int kept = dup(STDERR_FILENO);
    start(1 << 20);
    CHECK(said && dup2(fileno(said), STDERR_FILENO) >= 0);
    for (uint64_t i = 0; i < BLOCKS; i++)
        ss_memory_allocated(&blocks[i], 1 + (ss_hash_pair(i, 0) >> 24));
    ss_status status = ss_stop(NULL);
    dup2(kept, STDERR_FILENO);
    close(kept);
    CHECK_EQUAL(status, SS_OK);
    char line[256];
    rewind(said);
    CHECK(fgets(line, sizeof line, said) && strstr(line, "needs at least --max-size") && fgetc(said) == EOF);
    fclose(said);
    discard(open_capture());
}

static void test_a_folder_may_go_while_it_is_read(void)
{
    start(0);
    CHECK_EQUAL(ss_stop(NULL), SS_OK);
    ss_trace *trace = open_capture();
    ss_process *process = trace->processes.items[0];
    CHECK_EQUAL(ss_folder_remove(ss_process_property(process, "folder"), NULL), SS_OK);
    count_events(process);
    CHECK(has_flaw(process, "gone"));
    discard(trace);
}

static rlim_t limit_descriptors(rlim_t most)
{
    struct rlimit limit;
    CHECK_EQUAL(getrlimit(RLIMIT_NOFILE, &limit), 0);
    rlim_t before = limit.rlim_cur;
    limit.rlim_cur = most;
    CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &limit), 0);
    return before;
}

static void *churn(void *unused)
{
    while (racing) {
        for (int i = 0; i < 100; i++)
            work_once(64);
        usleep(100);
    }
    return unused;
}

static void await_resumption(void)
{
    for (int naps = 0;; naps++) {
        ss_writer *writer = ss_writer_enter();
        CHECK(writer && naps < 60000);
        ss_tail *tail = &writer->recording->tail;
        ss_writer_leave(writer);
        pthread_mutex_lock(&tail->lock);
        bool is_well = !tail->is_interrupted && !tail->is_stuck && !tail->nudged;
        pthread_mutex_unlock(&tail->lock);
        if (is_well)
            return;
        usleep(1000);
    }
}

enum { OUTAGES = 3, OUTAGE_STEPS = 4000, SMALL_BLOCKS = 4 * 64 };

/* A gap must hide no leak and invent none: as each step ends, the events show the blocks that the step log has. */
static void check_live_bytes_at_marks(ss_process *process, int64_t *marks)
{
    ss_cursor *cursor;
    CHECK_EQUAL(ss_cursor_open(process, SS_WANT_ALL, &cursor, NULL), SS_OK);
    for (const ss_event *event; (event = ss_cursor_next(cursor));) {
        if (event->kind != SS_EVENT_MARK)
            continue;
        int64_t leaked = strtol(ss_text(process, event->range.name), NULL, 10) * LEAK_BYTES;
        int64_t live = ss_cursor_live_bytes(cursor, 0);
        CHECK(live >= leaked && live <= leaked + SMALL_BLOCKS);
        *marks = leaked / LEAK_BYTES;
    }
    CHECK_EQUAL(ss_cursor_close(cursor, NULL), SS_OK);
}

static void leak_and_step(int64_t *steps)
{
    static char leaked[OUTAGES * (OUTAGE_STEPS + 1)];
    char name[24];
    ss_memory_allocated(&leaked[(*steps)++], LEAK_BYTES);
    snprintf(name, sizeof name, "%lld", (long long)*steps);
    ss_mark(name);
    ss_next_step();
}

static void test_a_time_without_descriptors_costs_only_a_gap(void)
{
    pthread_t threads[3];
    start(0);
    racing = true;
    for (size_t i = 0; i < SS_COUNT(threads); i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, churn, NULL), 0);
    int64_t steps = 0;
    for (int outage = 0; outage < OUTAGES; outage++) {
        rlim_t usual = limit_descriptors(0);
        for (int i = 0; i < OUTAGE_STEPS; i++) {
            for (int round = 0; round < 20; round++)
                work_once(64);
            leak_and_step(&steps);
        }
        limit_descriptors(usual);
        await_resumption();
        leak_and_step(&steps);
    }
    racing = false;
    for (size_t i = 0; i < SS_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    CHECK_EQUAL(ss_stop(NULL), SS_OK);
    ss_trace *trace = open_capture();
    ss_process *process = trace->processes.items[0];
    CHECK_EQUAL(process->steps.count, steps);
    int64_t last_mark = 0;
    check_live_bytes_at_marks(process, &last_mark);
    CHECK_EQUAL(last_mark, steps);
    CHECK(count_events(process).gaps > 0);
    CHECK(has_flaw(process, "a gap in the events") && has_flaw(process, "Too many open files"));
    CHECK_EQUAL(process->flaws.count, 1);
    discard(trace);
}

static void test_threads_without_end_take_turns_with_their_ids(void)
{
    enum { MANY = 17000 };
    start(0);
    for (int i = 0; i < MANY; i += 2)
        run_threads(2, 1);
    CHECK_EQUAL(ss_stop(NULL), SS_OK);
    ss_trace *trace = open_capture();
    CHECK_EQUAL(count_events(trace->processes.items[0]).allocations, MANY);
    CHECK(trace->processes.items[0]->threads.count <= 16384 + 2 && ss_trace_is_complete(trace));
    discard(trace);
}

int main(void)
{
    snprintf(folder, sizeof folder, "%s/stepscope-test-XXXXXX", ss_scratch_folder());
    CHECK(mkdtemp(folder));
    CHECK_EQUAL(ss_start(&(ss_record_options){sizeof(ss_record_options), folder, .max_size = 1000}, NULL),
                SS_ERR_USAGE);
    test_no_thread_loses_an_event();
    test_start_and_stop_race_with_writers();
    test_ranges_that_stay_open_keep_no_operator_out();
    test_the_cap_keeps_what_matters();
    test_the_peak_of_a_long_run_has_owners();
    test_live_blocks_that_pass_the_cap_are_reported_once();
    test_a_folder_may_go_while_it_is_read();
    test_a_time_without_descriptors_costs_only_a_gap();
    test_threads_without_end_take_turns_with_their_ids();
    return 0;
}
