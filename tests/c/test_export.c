#include "made_trace.h"

#include "base/file.h"
#include "base/put.h"
#include "export/chrome_header.h"

#include <unistd.h>

static void test_numbers(void)
{
    static const int64_t values[] = {0, 7, 10, 99, 100, 101, 1000, -1, 1234567890123, INT64_MAX, INT64_MIN};
    ss_buffer out = {0};
    for (size_t i = 0; i < SS_COUNT(values); i++) {
        char expected[32];
        snprintf(expected, sizeof expected, "%lld", (long long)values[i]);
        out.length = 0;
        ss_put_int(&out, values[i]);
        CHECK_TEXT(ss_buffer_text(&out), expected);
    }
    out.length = 0;
    ss_put_micros(&out, -1005);
    ss_put_address(&out, 0x12c041400000);
    CHECK_TEXT(ss_buffer_text(&out), "-1.0050x000012c041400000");
    ss_buffer_release(&out);
}

static void test_json_check(void)
{
    static const char *const valid[] = {"0",
                                        " -1.5e+3 ",
                                        "\"a\\u00e9\\n\"",
                                        "[]",
                                        "{ }",
                                        "[[], {\"a\": [1, null]}]",
                                        "true",
                                        "{\"a\":{},\"b\":\"\xe4\xb8\xad\"}"};
    static const char *const invalid[] = {"",      "01",        "1.",      "[1,]",     "{\"a\"}", "{\"a\":1,}", "[1}",
                                          "NaN",   "\"open",    "\"\\x\"", "\"\xff\"", "\"\n\"",  "1 2",        "[",
                                          "{1:2}", "\"\\u12\"", "truth",   "]",        "[1],2"};
    for (size_t i = 0; i < SS_COUNT(valid); i++)
        CHECK(ss_is_json(valid[i]));
    for (size_t i = 0; i < SS_COUNT(invalid); i++)
        CHECK(!ss_is_json(invalid[i]));
    for (size_t depth = 64; depth <= 65; depth++) {
        char nested[2 * 65 + 1] = {0};
        memset(nested, '[', depth);
        memset(nested + depth, ']', depth);
        CHECK_EQUAL(ss_is_json(nested), depth == 64);
    }
}

/* One word per event: its kind, its name or size, and its time. */
static void check_pass(ss_process *process, ss_window window, const char *expected)
{
    ss_buffer seen = {0};
    ss_pass *pass;
    CHECK(ss_pass_open(&(ss_export_part){process, window}, SS_WANT_ALL, &pass, NULL) == SS_OK);
    for (const ss_event *event; (event = ss_pass_next(pass));) {
        if (event->kind <= SS_EVENT_END)
            ss_buffer_printf(&seen, "%c%s", event->kind == SS_EVENT_BEGIN ? '(' : ')',
                             ss_text(process, event->range.name));
        else
            ss_put_after(&seen, "=", ss_pass_live_bytes(pass, 0));
        ss_buffer_printf(&seen, "@%d ", (int)event->time);
    }
    CHECK(ss_pass_close(pass, NULL) == SS_OK);
    CHECK_TEXT(ss_buffer_text(&seen), expected);
    ss_buffer_release(&seen);
}

static void test_window_clips_ranges_and_keeps_launched_kernels(void)
{
    ss_trace *trace = ss_trace_create("made");
    ss_process *process = made_process(trace, 0, SS_HAS_OPERATORS);
    made_stream(process, 1, 0, 7);
    made_range(process, 0, SS_CATEGORY_ANNOTATION, "epoch", 0, 100);
    made_range(process, 0, SS_CATEGORY_OPERATOR, "before", 5, 10);
    made_range(process, 0, SS_CATEGORY_RUNTIME, "launch", 10, 20)->correlation = 1;
    made_range(process, 0, SS_CATEGORY_RUNTIME, "later", 20, 30)->correlation = 2;
    made_range(process, 1, SS_CATEGORY_KERNEL, "ours", 40, 50)->correlation = 1;
    made_range(process, 1, SS_CATEGORY_KERNEL, "theirs", 50, 60)->correlation = 2;
    check_pass(process, (ss_window){10, 20}, "(epoch@10 (launch@10 )launch@20 )epoch@20 (ours@40 )ours@50 ");
    ss_trace_destroy(trace);
}

static void test_window_starts_from_the_live_blocks(void)
{
    ss_trace *trace = ss_trace_create("made");
    ss_process *process = made_process(trace, 0, SS_HAS_MEMORY);
    made_block(process, 1, 1, SS_UNKNOWN);
    made_block(process, 10, 2, 12);
    made_block(process, 100, 3, 4);
    made_block(process, 1000, 15, 30);
    check_pass(process, (ss_window){10, 20}, "=1@10 =11@10 =1@12 =1001@15 ");
    check_pass(process, (ss_window){13, 20}, "=1@13 =1001@15 ");
    check_pass(process, (ss_window){40, 50}, "=1@40 ");
    ss_trace_destroy(trace);
}

static void export_to(ss_buffer *text, ss_trace *trace, ss_status (*write)(const ss_export *, ss_error *),
                      ss_export_options options)
{
    text->length = 0;
    char path[] = "/tmp/stepscope-test-XXXXXX";
    CHECK(close(mkstemp(path)) == 0);
    ss_output output;
    ss_export job = {.trace = trace, .options = options, .output = &output};
    CHECK(ss_vec_push(&job.parts, (ss_export_part){trace->processes.items[0], {INT64_MIN, INT64_MAX}}));
    CHECK(ss_output_open(&output, path, NULL) == SS_OK);
    CHECK(write(&job, NULL) == SS_OK);
    CHECK(ss_output_close(&output, SS_OK, NULL) == SS_OK);
    CHECK(ss_file_read(path, SIZE_MAX, text, NULL) == SS_OK);
    unlink(path);
    ss_vec_release(&job.parts);
}

static void test_chrome_moves_a_range_that_does_not_nest(void)
{
    ss_trace *trace = ss_trace_create("made");
    ss_process *process = made_process(trace, 0, SS_HAS_OPERATORS);
    process->pid = 9;
    made_range(process, 0, SS_CATEGORY_ANNOTATION, "first", 1000, 3000);
    made_range(process, 0, SS_CATEGORY_ANNOTATION, "second", 2000, 4000);
    process->threads.items[0].id = 9;
    ss_process_set_property(process, "metadata.rates", "[1, 2]");
    ss_process_set_property(process, "metadata.traceEvents", "not \"JSON\"");
    ss_buffer file = {0};
    export_to(&file, trace, ss_export_chrome, (ss_export_options){0});
    const char *text = ss_buffer_text(&file);
    CHECK(ss_is_json(text));
    CHECK(strstr(text, "\"first\",\"pid\":9,\"tid\":5000000,\"ts\":1.000,\"dur\":2.000"));
    CHECK(strstr(text, "\"second\",\"pid\":9,\"tid\":9,\"ts\":2.000,\"dur\":2.000"));
    CHECK(strstr(text, "\n\"rates\": [1, 2],\n\"metadata.traceEvents\": \"not \\\"JSON\\\"\",\n"));
    ss_buffer_release(&file);
    ss_trace_destroy(trace);
}

static void test_async_ranges_reuse_the_first_free_track(void)
{
    ss_trace *trace = ss_trace_create("made");
    ss_process *process = made_process(trace, 0, SS_HAS_OPERATORS);
    made_range(process, 0, SS_CATEGORY_COLLECTIVE, "a", 10, 30)->flags = SS_RANGE_ASYNC;
    made_range(process, 0, SS_CATEGORY_COLLECTIVE, "b", 20, 50)->flags = SS_RANGE_ASYNC;
    made_range(process, 0, SS_CATEGORY_COLLECTIVE, "c", 40, 60)->flags = SS_RANGE_ASYNC;
    process->pid = 9;
    ss_buffer file = {0};
    export_to(&file, trace, ss_export_chrome, (ss_export_options){0});
    CHECK(strstr(ss_buffer_text(&file), "\"a\",\"pid\":9,\"tid\":5000000,"));
    CHECK(strstr(ss_buffer_text(&file), "\"b\",\"pid\":9,\"tid\":5000001,"));
    CHECK(strstr(ss_buffer_text(&file), "\"c\",\"pid\":9,\"tid\":5000000,"));
    check_pass(process, (ss_window){25, 45}, "(a@25 (b@25 )a@30 (c@40 )c@45 )b@45 ");
    ss_buffer_release(&file);
    ss_trace_destroy(trace);
}

static void test_a_block_that_returns_after_a_gap_is_one_row(void)
{
    ss_trace *trace = ss_trace_create("made");
    ss_process *process = made_process(trace, 0, SS_HAS_MEMORY);
    ss_block kept = *made_block(process, 10, 1, 40);
    made_block(process, 20, 2, SS_UNKNOWN);
    made_event(process, (ss_event){20, 0, SS_EVENT_GAP});
    kept.flags = SS_BLOCK_RESUMED;
    kept.birth = 1;
    made_event(process, (ss_event){30, 0, SS_EVENT_ALLOC, .block = kept});
    ss_buffer file = {0};
    export_to(&file, trace, ss_export_csv, (ss_export_options){0});
    CHECK_TEXT(strchr(ss_buffer_text(&file), '\n'), "\n0,0,1,cpu,,10,allocator,other,,,0,39,freed,,,,"
                                                    "\n0,0,3,cpu,,20,allocator,other,,,1,,lost,,,,\n");
    export_to(&file, trace, ss_export_folded, (ss_export_options){.weight = SS_WEIGHT_ALLOCATED});
    CHECK_TEXT(ss_buffer_text(&file), "(no stack) 30\n");
    ss_buffer_release(&file);
    ss_trace_destroy(trace);
}

static void test_a_timeline_too_long_to_hold_has_every_row(void)
{
    enum { BLOCKS = 160000 };
    ss_trace *trace = ss_trace_create("made");
    ss_process *process = made_process(trace, 0, SS_HAS_MEMORY);
    made_block(process, INT64_C(1000000000000000), 0, SS_UNKNOWN);
    for (ss_time i = 1; i <= BLOCKS; i++)
        made_block(process, 1, 2000 * i, 2000 * i + 1000);
    ss_buffer file = {0};
    export_to(&file, trace, ss_export_memory_timeline, (ss_export_options){0});
    const char *text = ss_buffer_text(&file);
    const char *sizes = strchr(text, '\n');
    CHECK(ss_is_json(text) && strlen(sizes) > 8 << 20);
    CHECK(ss_starts_with(sizes, "\n[[0,0,0,0,0,0,0,0,0],[0,0,0,0,0,0,0,0,1000000000000000],"));
    int rows = -1;
    for (const char *at = sizes; *at; at++)
        rows += *at == '[';
    CHECK_EQUAL(rows, 2 * BLOCKS + 2);
    ss_buffer_release(&file);
    ss_trace_destroy(trace);
}

int main(void)
{
    test_numbers();
    test_json_check();
    test_window_clips_ranges_and_keeps_launched_kernels();
    test_window_starts_from_the_live_blocks();
    test_chrome_moves_a_range_that_does_not_nest();
    test_async_ranges_reuse_the_first_free_track();
    test_a_block_that_returns_after_a_gap_is_one_row();
    test_a_timeline_too_long_to_hold_has_every_row();
    return 0;
}
