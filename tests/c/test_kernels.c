#include "analyze/results.h"
#include "made_trace.h"

enum { US = 1000, HOST = 0, MAIN = 1, SIDE = 2 };

static ss_trace *trace;
static ss_process *process;
static ss_results results;
static ss_kernels kernels;
static const ss_rank_kernels *rank;
static uint64_t correlation;

static void add_rank(void)
{
    process = made_process(trace, (int)trace->processes.count, SS_HAS_OPERATORS | SS_HAS_KERNELS);
    made_stream(process, MAIN, 0, 7);
    made_stream(process, SIDE, 0, 20);
}

static void start(void)
{
    ss_trace_destroy(trace);
    trace = ss_trace_create("made");
    add_rank();
}

/* Times are microseconds. */
static ss_range *range(uint32_t thread, ss_category category, const char *name, ss_time begin, ss_time end)
{
    return made_range(process, thread, category, name, begin * US, end * US);
}

static void call(const char *name, ss_time begin, ss_time end)
{
    range(HOST, SS_CATEGORY_RUNTIME, name, begin, end)->correlation = ++correlation;
}

/* Work of the latest call. */
static ss_range *work(uint32_t stream, ss_category category, const char *name, ss_time begin, ss_time end)
{
    ss_range *made = range(stream, category, name, begin, end);
    made->correlation = correlation;
    return made;
}

/* A launch call of 5 us, and its kernel. */
static void kernel(const char *name, ss_time launched, ss_time begin, ss_time end)
{
    call("cudaLaunchKernel", launched, launched + 5);
    work(MAIN, SS_CATEGORY_KERNEL, name, begin, end);
}

static void collective(ss_time launched, ss_time begin, ss_time end)
{
    call("cudaLaunchKernel", launched, launched + 5);
    work(SIDE, SS_CATEGORY_COMM_KERNEL, "ncclAllReduce", begin, end);
}

static void analyze(ss_kernels_options options)
{
    ss_results_release(&results);
    CHECK_EQUAL(ss_results_compute(trace, &(ss_results_options){.kernels = options}, SS_FACT_KERNELS, &results, NULL),
                SS_OK);
    kernels = results.kernels;
    rank = kernels.ranks.items;
}

#define ANALYZE(...) analyze((ss_kernels_options){__VA_ARGS__})
#define CHECK_US(found, expected) CHECK_EQUAL(found, (ss_time)(expected)*US)
#define CHECK_NAME(name, expected) CHECK_TEXT(ss_names_text(&kernels.names, name), expected)

static void time_is_a_union_and_waits_are_not_work(void)
{
    start();
    kernel("a", 0, 10, 40);
    kernel("a", 5, 30, 50); /* kernels of one stream can overlap */
    collective(10, 45, 100);
    work(MAIN, SS_CATEGORY_DEVICE_SYNC, "Stream Sync", 50, 500);
    range(MAIN, SS_CATEGORY_MEMCPY, "Memcpy DtoD", 90, 110);
    range(MAIN, SS_CATEGORY_KERNEL, "lost", 200, 200);
    ANALYZE(0);
    CHECK_US(ss_breakdown_span(&rank->breakdown), 190);
    CHECK_US(ss_breakdown_time(&rank->breakdown, SS_WORK_ANY, 0), 100);
    CHECK_US(ss_breakdown_time(&rank->breakdown, SS_WORK_COMPUTE, 0), 40);
    CHECK_US(ss_breakdown_time(&rank->breakdown, SS_WORK_COMM, SS_WORK_COMPUTE), 50);
    CHECK_US(rank->breakdown.in[SS_WORK_COPY], 10);
    CHECK_US(rank->idle[SS_IDLE_UNKNOWN], 90);
    CHECK_US(rank->streams.items[0].busy, 60);
    CHECK_EQUAL(rank->launches.without_launch, 2);
    const ss_kernel_table *by_name = &kernels.tables[SS_KERNELS_BY_NAME];
    CHECK_EQUAL(by_name->rows.count, 3);
    CHECK_NAME(by_name->rows.items[1].key.name, "a");
    CHECK_EQUAL(ss_spread_deviation(&by_name->rows.items[1].time), 7071);
}

static void each_gap_has_a_cause(void)
{
    start();
    kernel("a", 0, 10, 20);
    kernel("a", 50, 60, 70);       /* launched late */
    kernel("a", 55, 72, 80);       /* queued */
    kernel("a", 5000, 5080, 5090); /* after a long pause, with a fetch in it */
    range(HOST, SS_CATEGORY_ANNOTATION, "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", 1000, 4000);
    kernel("a", 5010, 5190, 5200);
    ANALYZE(0);
    CHECK_US(rank->idle[SS_IDLE_LAUNCH], 40);
    CHECK_US(rank->idle[SS_IDLE_QUEUED], 102);
    CHECK_US(rank->idle[SS_IDLE_DATA], 3000);
    CHECK_US(rank->idle[SS_IDLE_HOST], 2000);
    const ss_stream_use *stream = rank->streams.items;
    CHECK_US(stream->host_wait, 5040);
    CHECK_US(stream->kernel_wait, 2);
    CHECK_US(stream->other_wait, 100);
    CHECK_EQUAL(stream->longest_queue, 2);
    CHECK_EQUAL(stream->queue_area, (10 + 10 + 17 + 80 + 180) * US);
    CHECK_US(rank->launches.delay.total, 5 + 5 + 12 + 75 + 175);
    CHECK_EQUAL(rank->launches.long_delays, 1);
}

static void a_wait_costs_no_more_than_the_lead_it_took(void)
{
    start();
    kernel("a", 0, 10, 300);
    range(HOST, SS_CATEGORY_OPERATOR, "aten::item", 90, 310)->stack = made_line(process, 0, "train.py", 12);
    call("cudaStreamSynchronize", 100, 305);
    call("cudaDeviceSynchronize", 320, 330);                       /* the device is idle already */
    range(3, SS_CATEGORY_RUNTIME, "cudaEventSynchronize", 0, 301); /* on a thread that launches nothing */
    kernel("a", 440, 450, 460);
    kernel("a", 600, 610, 620);
    ANALYZE(0);
    CHECK_US(rank->idle[SS_IDLE_SYNC], 200);
    CHECK_US(rank->idle[SS_IDLE_LAUNCH], 100);
    CHECK_EQUAL(rank->waits.rows.count, 2);
    const ss_kernel_row *wait = rank->waits.rows.items;
    CHECK_NAME(wait->key.op.name, "aten::item");
    CHECK_EQUAL(wait->key.op.line, 12);
    CHECK_US(wait->idle_caused, 200);
    CHECK_US(wait[1].idle_caused, 0);
}

static void work_goes_to_its_operator_module_and_step(void)
{
    start();
    made_step(process, 0, (ss_time)100 * US);
    made_step(process, (ss_time)100 * US, (ss_time)200 * US);
    ss_range *forward = range(HOST, SS_CATEGORY_OPERATOR, "aten::linear", 0, 50);
    forward->stack = made_line(process, made_module(process, 0, "net.head"), "model.py", 8);
    forward->sequence = 3;
    range(HOST, SS_CATEGORY_OPERATOR, "aten::addmm", 4, 40);
    kernel("gemm", 10, 150, 160);
    range(HOST, SS_CATEGORY_BACKWARD_NODE, "AddmmBackward0", 100, 150)->sequence = 3;
    call("cudaGraphLaunch", 100, 110);
    work(MAIN, SS_CATEGORY_KERNEL, "gemm", 160, 190);
    work(MAIN, SS_CATEGORY_MEMCPY, "Memcpy DtoD", 190, 194)->detail = &(const ss_detail){.bytes = 8000};
    ANALYZE(0);
    const ss_kernel_row *operators = kernels.tables[SS_KERNELS_BY_OPERATOR].rows.items;
    CHECK_NAME(operators[1].key.op.name, "aten::addmm");
    CHECK_US(operators[1].to_launch.total, 6);
    CHECK_US(operators[0].time.total, 34);
    CHECK_NAME(kernels.tables[SS_KERNELS_BY_MODULE].rows.items->key.op.module, "net.head");
    CHECK_US(kernels.tables[SS_KERNELS_BY_MODULE].rows.items->time.total, 44);
    CHECK_EQUAL(rank->launches.call.count, 2);
    CHECK_EQUAL(rank->copies.rows.items->best_rate, 2);
    CHECK_US(ss_breakdown_span(&rank->steps.items[1].breakdown), 34);
    ANALYZE(.steps = {true, 0, 1});
    CHECK_US(ss_breakdown_span(&rank->breakdown), 10);
}

static void work_without_a_launch_takes_the_step_of_the_next(void)
{
    start();
    made_step(process, 0, (ss_time)100 * US);
    made_step(process, (ss_time)100 * US, (ss_time)200 * US);
    range(MAIN, SS_CATEGORY_KERNEL, "backlog", 5, 110);
    kernel("a", 10, 110, 120);
    range(MAIN, SS_CATEGORY_KERNEL, "lost", 120, 130);
    kernel("a", 30, 130, 140);
    ANALYZE(0);
    CHECK_EQUAL(rank->steps.count, 1);
    CHECK_US(ss_breakdown_span(&rank->steps.items->breakdown), 30);
    CHECK_US(ss_breakdown_span(&rank->breakdown), 135);
}

static void equal_sequences_are_counted_together(void)
{
    start();
    const char *last[] = {"c", "c", "d"};
    for (ss_time i = 0; i < 3; i++) {
        range(HOST, SS_CATEGORY_OPERATOR, "aten::norm", i * 100, i * 100 + 50);
        kernel("a", i * 100 + 1, i * 100 + 60, i * 100 + 61);
        kernel("b", i * 100 + 11, i * 100 + 62, i * 100 + 64);
        kernel(last[i], i * 100 + 21, i * 100 + 65, i * 100 + 69);
    }
    range(HOST, SS_CATEGORY_ANNOTATION, "block", 0, 300);
    ANALYZE(0);
    CHECK_EQUAL(kernels.sequences.count, 2);
    CHECK_EQUAL(kernels.sequences.items->count, 2);
    CHECK_NAME(kernels.sequences.items->kernels[2], "c");
    CHECK_US(kernels.sequences.items->device_time, 14);
    CHECK_US(kernels.sequences.items->host_time, 100);
    ANALYZE(.sequence_of = "blo");
    CHECK_EQUAL(kernels.sequences.items->length, 9);
}

static void the_critical_path_follows_waits_across_streams(void)
{
    start();
    made_step(process, 0, (ss_time)1000 * US);
    range(HOST, SS_CATEGORY_OPERATOR, "aten::mm", 20, 60);
    kernel("backward", 50, 60, 200);
    collective(60, 202, 700);
    kernel("hidden", 70, 201, 300);
    kernel("update", 80, 704, 800);
    call("cudaStreamSynchronize", 90, 810);
    kernel("beside the host", 820, 830, 900);
    ANALYZE(0);
    CHECK_US(rank->path.total, 1000);
    CHECK_US(rank->path.parts[SS_PATH_HOST], 55 + 200);
    CHECK_US(rank->path.parts[SS_PATH_LAUNCH], 5);
    CHECK_US(rank->path.parts[SS_PATH_COMPUTE], 140 + 96);
    CHECK_US(rank->path.parts[SS_PATH_COMM], 498);
    CHECK_US(rank->path.parts[SS_PATH_QUEUED], 6);
    CHECK_EQUAL(rank->path.contributors.rows.count, 4);
    CHECK_NAME(rank->path.contributors.rows.items[3].key.name, "aten::mm");
    CHECK_US(rank->path.contributors.rows.items[3].time.total, 35);
}

static void a_host_that_runs_ahead_is_off_the_path(void)
{
    start();
    for (ss_time i = 0; i < 3; i++) {
        made_step(process, i * 20 * US, (i + 1) * 20 * US);
        kernel("long", i * 20, 10 + i * 500, 508 + i * 500);
    }
    ANALYZE(0);
    CHECK_EQUAL(rank->path.step, 1);
    CHECK_US(rank->path.total, 500);
    CHECK_US(rank->path.parts[SS_PATH_COMPUTE], 498);
}

static void an_npu_trace_without_runtime_waits(void)
{
    start();
    process->threads.items[MAIN].device = ss_device_of(SS_DEVICE_NPU, 0);
    call("enqueue", 0, 5);
    work(MAIN, SS_CATEGORY_MEMCPY, "MEMCPY_ASYNC", 10, 30);
    kernel("a", 10, 40, 900);
    range(HOST, SS_CATEGORY_OPERATOR, "aten::_local_scalar_dense", 50, 910);
    ANALYZE(0);
    CHECK_US(ss_breakdown_span(&rank->breakdown), 860);
    CHECK_US(rank->breakdown.copies_apart, 20);
    CHECK_US(rank->path.parts[SS_PATH_COMPUTE], 860);
    call("cudaDeviceSynchronize", 920, 930); /* so the scalar was on the host */
    ANALYZE(0);
    CHECK_US(rank->path.parts[SS_PATH_COMPUTE], 0);
}

static void the_shortest_collective_came_last(void)
{
    start();
    collective(0, 10, 110);
    collective(200, 210, 240);
    add_rank();
    collective(9000, 9010, 9030); /* its clock is far off */
    collective(9200, 9210, 9245);
    ANALYZE(0);
    CHECK_US(rank[0].arrivals.waited, 80);
    CHECK_US(rank[1].arrivals.kept_waiting, 80);
    CHECK_US(rank[0].arrivals.kept_waiting, 5);
    collective(9300, 9310, 9320);
    ANALYZE(0);
    CHECK_EQUAL(rank[0].arrivals.matched, 0);
}

static uint64_t next_random(uint64_t *state, uint64_t below)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 33) % below;
}

/* The oracle looks at each microsecond. */
static void check_random_trace(uint64_t seed)
{
    enum { LENGTH = 2000 };
    static const ss_category categories[] = {SS_CATEGORY_KERNEL, SS_CATEGORY_COMM_KERNEL, SS_CATEGORY_MEMSET};
    uint8_t running[LENGTH] = {0};
    start();
    for (int i = 0; i < 40; i++) {
        ss_time launched = (ss_time)next_random(&seed, LENGTH - 200);
        ss_time begin = (ss_time)next_random(&seed, LENGTH - 200);
        ss_time end = begin + (ss_time)next_random(&seed, 60);
        uint64_t kind = next_random(&seed, 3);
        call(i % 5 ? "cudaLaunchKernel" : "cudaMemcpy", launched, launched + (ss_time)next_random(&seed, 200));
        work(MAIN + i % 2, categories[kind], "work", begin, end)->correlation *= i % 7 != 0;
        for (ss_time at = begin; at < end; at++)
            running[at] |= 1 << kind;
    }
    ANALYZE(0);
    ss_time expected[SS_WORK_ANY + 1] = {0};
    for (size_t at = 0; at < LENGTH; at++)
        expected[running[at]]++;
    for (unsigned set = 1; set <= SS_WORK_ANY; set++)
        CHECK_US(rank->breakdown.in[set], expected[set]);
    ss_time idle = 0;
    for (int cause = 0; cause < SS_IDLE_CAUSE_COUNT; cause++) {
        CHECK(rank->idle[cause] >= 0);
        idle += rank->idle[cause];
    }
    CHECK_EQUAL(idle, rank->breakdown.in[0]);
    ss_time path = 0;
    for (int part = 0; part < SS_PATH_PART_COUNT; part++)
        path += rank->path.parts[part];
    CHECK_EQUAL(path, process->end - process->begin);
}

int main(void)
{
    time_is_a_union_and_waits_are_not_work();
    each_gap_has_a_cause();
    a_wait_costs_no_more_than_the_lead_it_took();
    work_goes_to_its_operator_module_and_step();
    work_without_a_launch_takes_the_step_of_the_next();
    equal_sequences_are_counted_together();
    the_critical_path_follows_waits_across_streams();
    a_host_that_runs_ahead_is_off_the_path();
    an_npu_trace_without_runtime_waits();
    the_shortest_collective_came_last();
    for (uint64_t seed = 1; seed <= 300; seed++)
        check_random_trace(seed);
    ss_results_release(&results);
    ss_trace_destroy(trace);
    return 0;
}
