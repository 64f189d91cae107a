#include "analyze/ops.h"
#include "made_trace.h"

static ss_trace *trace;
static ss_process *process;
static ss_ops ops;

static void start(unsigned has)
{
    ss_trace_destroy(trace);
    trace = ss_trace_create("made");
    process = made_process(trace, 0, SS_HAS_OPERATORS | has);
}

static ss_range *op(const char *name, ss_time begin, ss_time end)
{
    return made_range(process, 0, SS_CATEGORY_OPERATOR, name, begin, end);
}

static ss_status try_analyze(ss_ops_options options)
{
    ss_ops_release(&ops);
    return ss_ops_analyze(trace, &options, &ops, NULL);
}

#define ANALYZE(...) CHECK_EQUAL(try_analyze((ss_ops_options){__VA_ARGS__}), SS_OK)

/* By operator, else by module. */
static const ss_op_row *row(const char *name)
{
    static const ss_op_row absent;
    SS_VEC_EACH (ss_op_row, it, &ops.rows)
        if (strcmp(ss_names_text(&ops.names, it->key.name ? it->key.name : it->key.module), name) == 0)
            return it;
    return &absent;
}

#define CHECK_ROW(name, calls, total_time, self_time)                                      \
    (CHECK_EQUAL(row(name)->count, calls), CHECK_EQUAL(row(name)->total.time, total_time), \
     CHECK_EQUAL(row(name)->self.time, self_time))

static void only_children_fold_and_siblings_do_not(void)
{
    start(0);
    op("chain", 0, 100);
    op("chain", 10, 90);
    op("aten::is_leaf", 11, 12);
    op("chain", 20, 80);
    op("leaf", 30, 40);
    op("twin", 200, 300);
    op("twin", 210, 220);
    op("leaf", 230, 235);
    ANALYZE(0);
    CHECK_ROW("chain", 1, 100, 90);
    CHECK_ROW("twin", 2, 110, 95);
    CHECK_ROW("leaf", 2, 15, 15);
    CHECK_EQUAL(ops.rows.count, 3);
    CHECK(row("twin") == ops.rows.items);
    CHECK_EQUAL(ops.self.time, 200);
    ANALYZE(.without_folding = true);
    CHECK_ROW("chain", 3, 240, 90);
}

static void steps_share_a_row_and_our_own_ranges_have_none(void)
{
    start(0);
    made_range(process, 0, SS_CATEGORY_ANNOTATION, "ProfilerStep#1", 0, 100);
    made_range(process, 0, SS_CATEGORY_ANNOTATION, "ProfilerStep#2", 100, 200);
    made_range(process, 0, SS_CATEGORY_PHASE, "forward", 5, 95);
    op("mm", 10, 60);
    made_range(process, 0, SS_CATEGORY_OWN_PAUSE, "scan", 20, 50);
    made_range(process, 0, SS_CATEGORY_COLLECTOR, "gc", 120, 130);
    ANALYZE(0);
    CHECK_EQUAL(ops.rows.count, 2);
    CHECK_ROW("ProfilerStep*", 2, 170, 150);
    CHECK_ROW("mm", 1, 20, 20);
}

static void async_and_overlapping_ranges_are_nobodys_children(void)
{
    start(0);
    op("outer", 0, 100);
    made_range(process, 0, SS_CATEGORY_COLLECTIVE, "gloo:all_reduce", 10, 50)->flags = SS_RANGE_ASYNC;
    op("inner", 20, 30);
    op("late", 90, 120);
    op("outer", 200, 300);
    uint64_t id = op("stray", 210, SS_UNKNOWN)->id;
    op("inner", 220, 230);
    made_event(process, (ss_event){250, 1, SS_EVENT_END, .range = {.id = id}});
    ANALYZE(0);
    CHECK_ROW("outer", 2, 200, 180);
    CHECK_ROW("gloo:all_reduce", 1, 40, 0);
    CHECK_ROW("stray", 1, 40, 0);
    CHECK_ROW("late", 1, 30, 30);
}

static void a_range_split_by_a_gap_counts_once(void)
{
    start(0);
    uint64_t id = op("epoch", 0, SS_UNKNOWN)->id;
    op("mm", 10, 20);
    made_event(process, (ss_event){500, 0, SS_EVENT_GAP});
    ss_range *resumed = op("epoch", 501, SS_UNKNOWN);
    resumed->id = id;
    resumed->flags = SS_RANGE_RESUMED;
    op("mm", 511, 521);
    ANALYZE(0);
    CHECK_ROW("epoch", 1, 40, 20);
}

static void kernels_belong_to_the_operator_that_launched_them(void)
{
    start(SS_HAS_KERNELS);
    made_stream(process, 1, 0, 7);
    op("linear", 0, 50);
    op("addmm", 10, 40);
    made_range(process, 0, SS_CATEGORY_RUNTIME, "cudaLaunchKernel", 20, 30)->correlation = 1;
    made_range(process, 0, SS_CATEGORY_RUNTIME, "cudaGraphLaunch", 60, 70)->correlation = 2;
    made_range(process, 1, SS_CATEGORY_KERNEL, "gemm", 100, 400)->correlation = 1;
    made_range(process, 1, SS_CATEGORY_KERNEL, "a", 400, 405)->correlation = 2;
    made_range(process, 1, SS_CATEGORY_MEMCPY, "b", 405, 412)->correlation = 2;
    ANALYZE(.order = SS_OPS_BY_SELF_DEVICE);
    CHECK(row("addmm") == ops.rows.items);
    CHECK_ROW("addmm", 1, 30, 20);
    CHECK_EQUAL(row("addmm")->self.device_time, 300);
    CHECK_EQUAL(row("linear")->total.device_time, 300);
    CHECK_EQUAL(row("linear")->self.device_time, 0);
    CHECK_EQUAL(row("cudaLaunchKernel")->total.device_time, 0);
    CHECK_EQUAL(row("cudaGraphLaunch")->self.device_time, 12);
}

static void memory_is_allocated_less_freed(void)
{
    start(SS_HAS_MEMORY);
    op("outer", 0, 100);
    op("empty", 10, 20);
    made_block(process, 64, 15, 50);
    made_block(process, 1000, 16, 150)->device = ss_device_of(SS_DEVICE_CUDA, 0);
    made_block(process, 7, 17, SS_UNKNOWN)->origin = SS_ORIGIN_EARLIER;
    ANALYZE(.memory = true);
    CHECK_EQUAL(row("empty")->self.cpu_bytes, 64);
    CHECK_EQUAL(row("outer")->self.cpu_bytes, -64);
    CHECK_EQUAL(row("outer")->total.device_bytes, 1000);
    CHECK_EQUAL(row("[memory]")->total.device_bytes, -1000);
}

static void numbered(ss_range *range, ss_stack stack, int64_t sequence, uint32_t forward_thread)
{
    range->stack = stack;
    range->sequence = sequence;
    range->forward_thread = forward_thread;
}

static void backward_is_charged_to_the_forward_module(void)
{
    start(SS_HAS_STACKS);
    ss_stack first = made_line(process, made_module(process, 0, "net.first"), "train.py", 3);
    ss_stack second = made_line(process, made_module(process, 0, "net.second"), "train.py", 4);
    numbered(op("view", 0, 5), first, 9, 0); /* made no node, so the number passed on */
    numbered(op("linear", 10, 30), second, 9, 0);
    op("addmm", 12, 28);
    numbered(made_range(process, 1, SS_CATEGORY_OPERATOR, "other", 40, 41), first, 9, 0);
    numbered(made_range(process, 2, SS_CATEGORY_BACKWARD_NODE, "AddmmBackward0", 100, 200), 0, 9, 1);
    made_range(process, 2, SS_CATEGORY_OPERATOR, "mm", 110, 190);
    made_range(process, 2, SS_CATEGORY_OPERATOR, "recomputed", 192, 196)->stack = first;
    made_range(process, 2, SS_CATEGORY_OPERATOR, "add", 210, 213);
    process->threads.items[0].autograd_id = 1;
    process->threads.items[1].autograd_id = 2;
    ANALYZE(.by = SS_BY_MODULE);
    CHECK_ROW("net.first", 3, 10, 10);
    CHECK_ROW("net.second", 2, 120, 116);
    CHECK_ROW("", 1, 3, 3);
    ANALYZE(.by = SS_BY_NAME | SS_BY_LINE | SS_BY_STACK, .stack_depth = 1);
    CHECK_EQUAL(row("mm")->key.line, 4);
    CHECK_TEXT(ss_names_text(&ops.names, row("mm")->key.stack), "train.py(4): f");
    CHECK_EQUAL(ss_names_length(&ops.names, row("mm")->key.stack), sizeof "train.py(4): f");
}

/* A call adds to its row's total unless an earlier call of that row outlasts it. */
static void totals_by_module_hold_however_calls_overlap(void)
{
    enum { ROUNDS = 300, CALLS = 12, LONGEST = 20 };
    static const char *const modules[] = {"a", "b"};
    unsigned seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        start(SS_HAS_STACKS);
        ss_time latest_end[SS_COUNT(modules)] = {0};
        ss_op_row expected[SS_COUNT(modules)] = {0};
        for (ss_time i = 0; i < CALLS; i++) {
            size_t module = (size_t)rand_r(&seed) % SS_COUNT(modules);
            ss_time begin = 100 * i;
            ss_time end = begin + 100 * (ss_time)(rand_r(&seed) % LONGEST) + 1 + i; /* no two are equal */
            ss_stack stack = made_module(process, 0, modules[module]);
            op("mm", begin, end)->stack = stack;
            if (end > latest_end[module]) {
                latest_end[module] = end;
                expected[module].count++;
                expected[module].total.time += end - begin;
            }
        }
        ANALYZE(.by = SS_BY_MODULE, .without_folding = true);
        for (size_t module = 0; module < SS_COUNT(modules); module++) {
            CHECK_EQUAL(row(modules[module])->count, expected[module].count);
            CHECK_EQUAL(row(modules[module])->total.time, expected[module].total.time);
        }
    }
}

static void shapes_split_rows(void)
{
    start(SS_HAS_SHAPES);
    const int64_t sizes[] = {4, 16};
    const ss_argument arguments[] = {
        {SS_ARGUMENT_TENSOR, .in_list = true, .count = 2, .values = sizes},
        {SS_ARGUMENT_TENSOR, .in_list = true, .count = 1, .values = sizes},
        {SS_ARGUMENT_SCALAR, .position = 2, .count = 1, .values = sizes},
    };
    const ss_detail all = {arguments, 3};
    const ss_detail one = {arguments, 1};
    op("cat", 0, 10)->detail = &all;
    op("cat", 10, 20)->detail = &all;
    op("cat", 20, 25)->detail = &one;
    ANALYZE(.by = SS_BY_NAME | SS_BY_SHAPE);
    CHECK_EQUAL(ops.rows.count, 2);
    CHECK_ROW("cat", 2, 20, 20);
    CHECK_TEXT(ss_names_text(&ops.names, row("cat")->key.shapes), "[[[4, 16], [4]], [], []]");
}

static void workers_follow_the_steps_of_their_rank(void)
{
    start(0);
    ss_process *worker = made_process(trace, 0, SS_HAS_OPERATORS);
    worker->role = SS_ROLE_WORKER;
    for (ss_time at = 0; at < 300; at += 100) {
        made_step(process, at, at + 100);
        op("mm", at, at + 10 + at / 100);
        made_range(worker, 0, SS_CATEGORY_OPERATOR, "stack", at + 5, at + 6);
    }
    ANALYZE(.steps = {true, -2, INT64_MAX});
    CHECK_ROW("mm", 2, 23, 23);
    CHECK_ROW("stack", 2, 2, 2);
    ANALYZE(.without_workers = true);
    CHECK_EQUAL(ops.rows.count, 1);
    CHECK_EQUAL(try_analyze((ss_ops_options){.steps = {true, 3, 5}}), SS_ERR_NO_DATA);
    CHECK_EQUAL(try_analyze((ss_ops_options){.by = SS_BY_SHAPE}), SS_ERR_NO_DATA);
}

int main(void)
{
    only_children_fold_and_siblings_do_not();
    steps_share_a_row_and_our_own_ranges_have_none();
    async_and_overlapping_ranges_are_nobodys_children();
    a_range_split_by_a_gap_counts_once();
    kernels_belong_to_the_operator_that_launched_them();
    memory_is_allocated_less_freed();
    backward_is_charged_to_the_forward_module();
    totals_by_module_hold_however_calls_overlap();
    shapes_split_rows();
    workers_follow_the_steps_of_their_rank();
    ss_ops_release(&ops);
    ss_trace_destroy(trace);
    return 0;
}
