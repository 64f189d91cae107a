/* What the Kineto reader makes of small traces written by hand. Times in the text are microseconds. */
#include "base/hash.h"
#include "check.h"
#include "model/cursor.h"
#include "model/stack.h"
#include "read/reader.h"

#include <inttypes.h>

enum { US = 1000, MAIN = 7, AUTOGRAD = 8, GLOO = 9 };

static ss_buffer events;
static ss_trace *trace;

static void add_range(const char *category, const char *name, int thread, int begin, int end, const char *args)
{
    ss_buffer_printf(&events,
                     "%s{\"ph\": \"X\", \"cat\": \"%s\", \"name\": \"%s\", \"pid\": 1, \"tid\": %d, \"ts\": %d, "
                     "\"dur\": %d, \"args\": {%s}}",
                     events.length ? ",\n" : "", category, name, thread, begin, end - begin, args);
}

static void add_memory(int time, int64_t bytes, uint64_t address, int64_t total)
{
    ss_buffer_printf(&events,
                     "%s{\"ph\": \"i\", \"name\": \"[memory]\", \"pid\": 1, \"tid\": 7, \"ts\": %d, \"args\": "
                     "{\"Bytes\": %" PRId64 ", \"Device Type\": 6, \"Device Id\": 2",
                     events.length ? ",\n" : "", time, bytes);
    if (address)
        ss_buffer_printf(&events, ", \"Addr\": %" PRIu64 ", \"Total Allocated\": %" PRId64, address, total);
    ss_buffer_append_string(&events, "}}");
}

/* Reads what has been added since the last call. `trailer` follows the events. */
static ss_process *read_events(const char *trailer)
{
    ss_buffer text = {0};
    ss_buffer_printf(&text, "{\"traceEvents\": [%s]%s}", ss_buffer_text(&events), trailer);
    ss_buffer_release(&events);
    ss_trace_destroy(trace);
    ss_load load = {.budget = SIZE_MAX, .trace = trace = ss_trace_create("made")};
    CHECK_EQUAL(ss_input_over(text.bytes, text.length, &load.input, NULL), SS_OK);
    CHECK_EQUAL(ss_kineto_reader.read(&load, NULL), SS_OK);
    ss_input_close(load.input);
    ss_buffer_release(&text);
    return trace->processes.items[0];
}

/* A store's details outlive its cursors. */
static ss_range find_range(ss_process *process, const char *name)
{
    ss_cursor *cursor;
    CHECK_EQUAL(ss_cursor_open(process, SS_WANT_ALL, &cursor, NULL), SS_OK);
    const ss_event *event = ss_cursor_next(cursor);
    while (event && (event->kind != SS_EVENT_BEGIN || strcmp(ss_text(process, event->range.name), name) != 0))
        event = ss_cursor_next(cursor);
    CHECK(event);
    ss_range range = event->range;
    ss_cursor_close(cursor, NULL);
    return range;
}

static void test_header_after_events(void)
{
    add_range("user_annotation", "ProfilerStep#1", MAIN, 5, 9, "");
    ss_process *process =
        read_events(", \"baseTimeNanoseconds\": 1700000000000000001, \"distributedInfo\": {\"rank\": "
                    "3, \"world_size\": 8}, \"deviceProperties\": [{\"totalGlobalMem\": 64, \"id\": 1}]");
    CHECK(process->rank == 3 && process->world_size == 8 && process->pid == 1);
    CHECK_EQUAL(find_range(process, "ProfilerStep#1").begin, 1700000000000005001);
    CHECK_EQUAL(process->steps.items[0].end, 1700000000000009001);
    CHECK_TEXT(ss_process_property(process, "capacity.cuda:1"), "64");
}

static void test_shapes(void)
{
    add_range("cpu_op", "op", MAIN, 1, 2,
              "\"Concrete Inputs\": [\"\", \"\", \"[1, -2]\", \"True\", \"0.5\", \"\"], \"Input Dims\": [[4, 16], "
              "[[2], [3, 5]], [], [], [], []], \"Input type\": [\"c10::BFloat16\", \"TensorList\", \"ScalarList\", "
              "\"Scalar\", \"Scalar\", \"long int\"]");
    ss_process *process = read_events("");
    const ss_detail *detail = find_range(process, "op").detail;
    const ss_argument *a = detail->arguments;
    CHECK(detail->argument_count == 7 && (process->has & SS_HAS_SHAPES));
    CHECK_TEXT(ss_text(process, a[0].dtype), "bfloat16");
    CHECK(a[0].kind == SS_ARGUMENT_TENSOR && a[0].count == 2 && a[0].values[1] == 16 && !a[0].in_list);
    CHECK(a[1].in_list && a[2].in_list && a[2].position == 1 && a[1].count == 1 && a[2].values[1] == 5);
    CHECK(a[3].kind == SS_ARGUMENT_INTEGERS && a[3].position == 2 && a[3].values[1] == -2);
    CHECK(a[4].kind == SS_ARGUMENT_SCALAR && a[4].values[0] == 1 && a[5].kind == SS_ARGUMENT_SCALAR && !a[5].count);
    CHECK(a[6].kind == SS_ARGUMENT_TENSOR && !a[6].count);
}

static void test_stacks(void)
{
    add_range("cpu_op", "aten::mm", MAIN, 6, 7, "");
    add_range("cpu_op", "after", MAIN, 9, 10, "");
    add_range("cpu_op", "elsewhere", AUTOGRAD, 6, 7, "");
    add_range("Operator", "old", GLOO, 6, 7, "\"Call stack\": \"inner.py(1): f;outer.py(2): g\"");
    add_range("python_function", "my (new) model.py(4): run", MAIN, 1, 20, "");
    add_range("python_function", "nn.Module: Net_0", MAIN, 2, 9, "");
    add_range("python_function", "nn.Module: My_Linear_3", MAIN, 3, 9, "");
    add_range("python_function", "contextlib.py(8): inner", MAIN, 4, 8, "");
    add_range("python_function", "<built-in method mm of type object at 0x7f50db066660>", MAIN, 5, 8, "");
    ss_process *process = read_events("");
    ss_stack stack = find_range(process, "aten::mm").stack;
    CHECK_TEXT(ss_text(process, ss_stack_module(process, stack)), "Net_0.My_Linear_3");
    CHECK_TEXT(ss_text(process, ss_stack_user_frame(process, stack)->file), "my (new) model.py");
    CHECK_EQUAL(ss_stack_user_frame(process, stack)->line, 4);
    CHECK_EQUAL(find_range(process, "<built-in method mm of type object>").stack, stack);
    CHECK_EQUAL(ss_stack_module(process, find_range(process, "after").stack), 0);
    CHECK_EQUAL(find_range(process, "elsewhere").stack, 0);
    CHECK_TEXT(ss_text(process, ss_stack_frame(process, find_range(process, "old").stack)->file), "inner.py");
}

static void test_device_work_and_collectives(void)
{
    add_range("user_annotation", "ProfilerStep#5", MAIN, 1, 99, "");
    add_range("cpu_op", "record_param_comms", MAIN, 2, 9,
              "\"Process Group Name\": \"3\", \"In msg nelems\": 10, \"dtype\": \"Half\", \"Seq\": 41");
    add_range("user_annotation", "nccl:all_reduce", MAIN, 3, 8, "");
    add_range("user_annotation", "gloo:broadcast", GLOO, 10, 11, "");
    add_range("user_annotation", "gloo:all_reduce", GLOO, 12, 13,
              "\"Input Dims\": [[2, 3]], \"Input type\": [\"float\"]");
    add_range("kernel", "ncclDevKernel_AllReduce", MAIN, 20, 30, "\"correlation\": 77");
    add_range("cuda_sync", "Stream Sync", 1000000 + MAIN, 20, 31, "");
    add_range("cpu_op", "triton_add", MAIN, 40, 41, "\"stream\": 0");
    ss_process *process = read_events("");
    const ss_detail *nccl = find_range(process, "nccl:all_reduce").detail;
    CHECK(nccl->number == 41 && nccl->bytes == 20 && strcmp(ss_text(process, nccl->group), "3") == 0);
    const ss_detail *gloo = find_range(process, "gloo:all_reduce").detail;
    CHECK(gloo->number == 5000001 && gloo->bytes == 24);
    ss_range kernel = find_range(process, "ncclDevKernel_AllReduce");
    const ss_thread *stream = &process->threads.items[kernel.thread];
    CHECK(kernel.category == SS_CATEGORY_COMM_KERNEL && kernel.correlation == 77);
    CHECK(stream->is_stream && stream->id == MAIN && stream->device == ss_device_of(SS_DEVICE_CUDA, 1));
    CHECK_EQUAL(find_range(process, "Stream Sync").thread, kernel.thread);
    CHECK(!process->threads.items[find_range(process, "triton_add").thread].is_stream);
}

static void add_training_step(int at, int sequence)
{
    char numbers[4][64];
    for (int i = 0; i < 3; i++)
        snprintf(numbers[i], sizeof numbers[i], "\"Sequence number\": %d, \"Fwd thread id\": 0", sequence + i);
    snprintf(numbers[3], sizeof numbers[3], "\"Sequence number\": %d, \"Fwd thread id\": 1", sequence + 1);
    add_range("user_annotation", "enumerate(DataLoader)#_Iter.__next__", MAIN, at, at + 10, "");
    add_range("cpu_op", "aten::to", MAIN, at + 11, at + 14, numbers[0]); /* makes no node, so it is not forward */
    add_range("cpu_op", "aten::linear", MAIN, at + 15, at + 20, numbers[0]);
    add_range("cpu_op", "aten::mse_loss", MAIN, at + 30, at + 35, numbers[1]);
    add_range("cpu_op", "autograd::engine::evaluate_function: A", AUTOGRAD, at + 40, at + 50, numbers[3]);
    add_range("cpu_op", "autograd::engine::evaluate_function: B", AUTOGRAD, at + 55, at + 70, "");
    add_range("user_annotation", "gloo:all_reduce", GLOO, at + 60, at + 77, "");
    add_range("user_annotation", "Optimizer.step#SGD.step", MAIN, at + 80, at + 84, "");
    add_range("user_annotation", "Optimizer.step#Adam.step", MAIN, at + 86, at + 90, "");
    add_range("cpu_op", "aten::item", MAIN, at + 92, at + 95, numbers[2]);
}

static void check_phases(const ss_step *step, ss_time other)
{
    const ss_time expected[SS_PHASE_COUNT] = {10, 20, 30, 8, 7, other};
    for (size_t phase = 0; phase < SS_PHASE_COUNT; phase++)
        CHECK_EQUAL(step->phases[phase], expected[phase] * US);
}

static void test_steps(void)
{
    add_range("user_annotation", "ProfilerStep#1", MAIN, 100, 200, "");
    add_range("gpu_user_annotation", "ProfilerStep#1", MAIN, 150, 250, "");
    add_training_step(100, 0);
    ss_process *process = read_events("");
    CHECK(process->steps.count == 1 && process->steps.items[0].updated == 190 * (ss_time)US);
    check_phases(&process->steps.items[0], 25);
    CHECK_EQUAL(process->threads.items[find_range(process, "aten::linear").thread].autograd_id, 1);

    add_training_step(100, 0);
    add_training_step(200, 2);
    process = read_events("");
    CHECK_EQUAL(process->steps.count, 2);
    check_phases(&process->steps.items[0], 15);
    check_phases(&process->steps.items[1], 25);
    CHECK_EQUAL(trace->remarks.count, 0);

    add_range("Operator", "ProfilerStep#1", MAIN, 100, 200, "");
    add_range("Operator", "aten::linear", MAIN, 110, 120, "");
    add_range("Operator", "AddmmBackward", AUTOGRAD, 130, 140, "");
    CHECK_EQUAL(read_events("")->steps.items[0].phases[SS_PHASE_BACKWARD], 10 * US);
    CHECK(trace->remarks.count == 1 && strstr(trace->remarks.items[0], "forward pass"));
}

/* The live bytes as each microsecond ends. */
static void check_totals(ss_process *process, const int64_t *expected, size_t count)
{
    ss_cursor *cursor;
    CHECK_EQUAL(ss_cursor_open(process, SS_WANT_MEMORY, &cursor, NULL), SS_OK);
    int64_t *found = calloc(count, sizeof *found);
    for (const ss_event *event; (event = ss_cursor_next(cursor));)
        found[event->time / US] = ss_cursor_live_bytes(cursor, ss_device_of(SS_DEVICE_CUDA, 2));
    for (size_t i = 0; i < count; i++)
        CHECK_EQUAL(found[i], expected[i]);
    free(found);
    ss_cursor_close(cursor, NULL);
}

static void test_memory_that_starts_mid_run(void)
{
    add_memory(2, -300, 32, 800);
    add_memory(0, 100, 16, 1100);
    add_memory(1, 0, 48, 1100);
    add_memory(3, -100, 16, 700);
    check_totals(read_events(""), (const int64_t[]){1100, 0, 800, 700}, 4);
    CHECK_EQUAL(trace->remarks.count, 0);

    add_memory(0, 100, 0, 0);
    add_memory(1, -300, 0, 0);
    add_memory(2, -100, 0, 0);
    check_totals(read_events(""), (const int64_t[]){400, 100, 0}, 3);
    CHECK(strstr(trace->remarks.items[0], "no allocator totals"));

    add_memory(50, -300, 32, 800);
    CHECK_EQUAL(read_events("")->begin, 50 * US);
}

/* An allocator at work, of which the trace sees four events in five. */
static void test_totals_follow_the_allocator(uint64_t seed)
{
    enum { SLOTS = 12, EVENTS = 300 };
    int64_t sizes[SLOTS] = {0};
    int64_t totals[EVENTS];
    int64_t total = 0;
    for (int time = -20; time < EVENTS;) {
        uint64_t bits = ss_hash_pair(seed++, 1);
        size_t slot = bits % SLOTS;
        int64_t change = sizes[slot] ? -sizes[slot] : 1 + (int64_t)(bits >> 54);
        sizes[slot] += change;
        total += change;
        if ((bits >> 20) % 5 == 0 || time++ < 0)
            continue;
        add_memory(time - 1, change, slot + 1, total);
        totals[time - 1] = total;
    }
    check_totals(read_events(""), totals, EVENTS);
    CHECK(strstr(trace->remarks.items[0], "not profiled"));
}

static void test_impossible_times(void)
{
    add_range("cpu_op", "fine", MAIN, 2000000000, 2000000001, "");
    add_range("kernel", "never stamped", MAIN, 0, 5, "");
    add_range("cpu_op", "backwards", MAIN, 2000000009, 2000000001, "");
    ss_process *process = read_events("");
    CHECK_EQUAL(process->end - process->begin, US);
    CHECK(process->flaws.count == 1 && ss_ends_with(process->flaws.items[0], "impossible: 2"));

    add_range("kernel", "first in a trace that starts at zero", MAIN, 0, 5, "");
    CHECK_EQUAL(read_events("")->flaws.count, 0);
}

int main(void)
{
    test_header_after_events();
    test_shapes();
    test_stacks();
    test_device_work_and_collectives();
    test_steps();
    test_memory_that_starts_mid_run();
    for (uint64_t seed = 0; seed < 50; seed++)
        test_totals_follow_the_allocator(seed << 32);
    test_impossible_times();
    ss_trace_destroy(trace);
    return 0;
}
