#include "analyze/redact/redact.h"
#include "capture/holder_note.h"
#include "made_trace.h"
#include "model/cursor.h"
#include "model/message.h"
#include "model/stack.h"

#include <inttypes.h>

static ss_trace *trace;

/* A capture from the host gpu-7, whose owner is ada. */
static ss_process *begin(void)
{
    ss_trace_destroy(trace);
    trace = ss_trace_create("/home/ada/capture");
    ss_process *process = made_process(trace, 0, SS_HAS_OPERATORS);
    process->host = "gpu-7.lab.example";
    ss_process_set_property(process, "steps_from", "optimizer");
    ss_process_set_property(process, "library_paths", "/home/ada/vendored");
    ss_process_set_property(process, "framework_paths", "/src/pytorch/torch/:/src/scope/_");
    return process;
}

static ss_process *redact(void)
{
    CHECK(ss_trace_redact(trace, NULL, NULL) == SS_OK);
    return trace->processes.items[0];
}

static void check_range(ss_category category, const char *name, const char *expected)
{
    made_range(begin(), 0, category, name, 0, 1);
    ss_process *process = redact();
    ss_cursor *cursor;
    CHECK(ss_cursor_open(process, SS_WANT_ALL, &cursor, NULL) == SS_OK);
    CHECK_TEXT(ss_text(process, ss_cursor_next(cursor)->range.name), expected);
    CHECK(ss_cursor_close(cursor, NULL) == SS_OK);
}

static void test_ranges(void)
{
    static const char *const labels[][2] = {{"train/loss", "train/loss"},
                                            {"## forward ##", "## forward ##"},
                                            {"Epoch 3", "Epoch 3"},
                                            {"dataLoading", "dataLoading"},
                                            {"ProfilerStep#4", "ProfilerStep#4"},
                                            {"FSDP::all_gather (layers.0)", "FSDP::all_gather (layers.0)"},
                                            {"load on gpu-7", "load on host1"},
                                            {"load jane", "label1"},
                                            {"4711", "label1"},
                                            {"load 10.0.0.5", "label1"},
                                            {"sample 123456789", "label1"},
                                            {"load \xe6\xa3\x80", "label1"},
                                            {"nccl:/data/a", "nccl:label1"}};
    for (size_t i = 0; i < SS_COUNT(labels); i++)
        check_range(SS_CATEGORY_ANNOTATION, labels[i][0], labels[i][1]);
    check_range(SS_CATEGORY_OPERATOR, "aten::ada", "aten::ada");
    check_range(SS_CATEGORY_OPERATOR, "ada::fused_norm", "user::fused_norm");
    check_range(SS_CATEGORY_OPERATOR, "read /data/a", "label1");
    check_range(SS_CATEGORY_KERNEL, "void a::b<4, {lambda(float)#1}>(int*)", "void a::b<4, {lambda(float)#1}>(int*)");
    check_range(SS_CATEGORY_PYTHON, "src/my code/train.py(12): main", "train.py(12): main");
}

static void test_files_stay_what_they_were(void)
{
    static const char *const files[][2] = {
        {"/data/my runs/train.py", "train.py"},
        {"C:\\Users\\bob\\bob_train.py", "user_train.py"},
        {"/x/AdaNet_adam_gpu_7_lab_example_GPU-7_gpu-70.py", "userNet_adam_host1_host1_gpu-70.py"},
        {"https://h/a.py?owner=b", "label1"},
        {"/home/ada/vendored/lib.py", "site-packages/lib.py"},
        {"/env/lib/python3.12/site-packages/timm/models/a.py", "site-packages/timm/models/a.py"},
        {"/env/site-packages/a-1.egg/b/c.py", "site-packages/c.py"},
        {"/env/lib/python3.12/json/decoder.py", "/lib/python3.12/json/decoder.py"},
        {"/env/lib/python3.private/a.py", "site-packages/a.py"},
        {"/src/pytorch/torch/optim/sgd.py", "site-packages/torch/optim/sgd.py"},
        {"/src/scope/_ranges.py", "site-packages/stepscope/_ranges.py"},
        {"/tmp/torchinductor_bob/ab/cab.py", "site-packages/torchinductor_user/cab.py"},
        {"<eval_with_key>.5 from /data/a.py:12 in f", "<eval_with_key>.5"},
        {"<frozen importlib._bootstrap>", "<frozen importlib._bootstrap>"},
        {"<ipython-input-3-ab12>", "<ipython-input-3-ab12>"},
        {"<template for jane>", "<generated>"}};
    for (size_t i = 0; i < SS_COUNT(files); i++) {
        ss_process *original = begin();
        ss_stack stack = made_line(original, 0, files[i][0], 1);
        bool is_users = ss_is_user_file(original, files[i][0]);
        bool is_frameworks = ss_is_framework_file(original, files[i][0]);
        const ss_process *process = redact();
        const char *file = ss_text(process, ss_stack_frame(process, stack)->file);
        CHECK_TEXT(file, files[i][1]);
        CHECK(ss_is_user_file(process, file) == is_users && ss_is_framework_file(process, file) == is_frameworks);
    }
}

static const char *redact_note(const char *topic, const char *text)
{
    ss_process *process = begin();
    CHECK(ss_vec_push(&process->notes, (ss_note){0, topic, text}));
    return redact()->notes.items[0].text;
}

static void test_holders(void)
{
    static const char *const chains[][2] = {
        {"Trainer.history['a']['b'][17] (list, 1,300 items)", "Trainer.history[key1][key2][key3] (list, 1,300 items)"},
        {"r['a'] (b'].c['d'] (dict)", "r[key1] (dict)"},
        {"r['cut", "r[key1]"},
        {"Config.data/jane.png (list, 3 items)", "Config.key1 (list, 3 items)"},
        {"ada.store[...] -> a 1.50 KiB view of a 2 MiB storage",
         "user.store[...] -> a 1.50 KiB view of a 2 MiB storage"},
        {"f.<closure>.seen (one of 3 items) -> a traceback, which keeps its frames' variables", NULL},
        {"a (list, 3 items) -> a NumPy array that shares the tensor's memory -> ...", NULL},
        {"unreachable reference cycles that gc.freeze() keeps, through Node", NULL},
        {"via trainer.model in <lambda>()", NULL}};
    for (size_t i = 0; i < SS_COUNT(chains); i++) {
        ss_buffer text = {0};
        ss_arena arena = {0};
        ss_holder holder = {SS_HOLDER_KEYED, 3, 4, "r[]", chains[i][0], chains[i][0], "torch.float32", "2, 3", 5, 6};
        ss_holder_encode(&holder, &text);
        CHECK(ss_holder_decode(redact_note(SS_NOTE_HOLDER, ss_buffer_text(&text)), &arena, &holder));
        CHECK_TEXT(holder.chain, chains[i][chains[i][1] != NULL]);
        CHECK_TEXT(holder.context, holder.chain);
        CHECK_TEXT(holder.shape, "2, 3");
        CHECK(holder.flags == SS_HOLDER_KEYED && holder.limit == 4 && holder.share == 6);
        ss_buffer_release(&text);
        ss_arena_release(&arena);
    }
}

static void test_notes_and_properties(void)
{
    CHECK_TEXT(redact_note("recompile", "forward\nL['name'] == 'jane'"), "forward");
    CHECK_TEXT(redact_note("exception", "MemoryError: jane"), "out of memory");
    CHECK_TEXT(redact_note("exception", "KeyError: jane"), "");
    CHECK_TEXT(redact_note("pool", "cuda:0 2097152 512 512 1"), "cuda:0 2097152 512 512 1");
    CHECK_TEXT(redact_note("added-later", "jane"), "");
    ss_process *process = begin();
    ss_process_set_property(process, "added_later", "jane");
    ss_process_set_property(process, "metadata.jane", "1");
    ss_process_set_property(process, "unmeasured.cuda", "cannot open /home/ada/a.so");
    process = redact();
    CHECK_TEXT(ss_process_property(process, "added_later"), SS_REDACTED);
    CHECK_TEXT(ss_process_property(process, "unmeasured.cuda"), SS_REDACTED);
    CHECK_TEXT(ss_process_property(process, "steps_from"), "optimizer");
    CHECK(!ss_process_property(process, "metadata.jane"));
    CHECK_TEXT(process->host, "host1");
}

static void test_messages_keep_their_format_and_figures(void)
{
    ss_process *process = begin();
    ss_process_add_flaw(process, "%" PRIu64 " row%s of %s at %.*s, %d%% of %s or %s", UINT64_C(1) << 40, "s", "jane", 2,
                        "12", -3, "1.50 MiB", "1,024");
    ss_process_add_flaw(process, "%s, %s: " SS_OWN_TEXT, "10.0.0.5", "20240101", "ours");
    for (int i = 0; i < 2; i++)
        CHECK(ss_trace_add_remark(trace, NULL, "passed over %s", i ? "a" : "b") == SS_OK);
    process = redact();
    CHECK_TEXT(process->flaws.items[0], "1099511627776 rows of [redacted] at [redacted], -3% of 1.50 MiB or 1,024");
    CHECK_TEXT(process->flaws.items[1], "[redacted], [redacted]: ours");
    CHECK_EQUAL(trace->remarks.count, 1);
    CHECK_TEXT(trace->remarks.items[0], "passed over [redacted]");
}

int main(void)
{
    test_ranges();
    test_files_stay_what_they_were();
    test_holders();
    test_notes_and_properties();
    test_messages_keep_their_format_and_figures();
    ss_trace_destroy(trace);
    return 0;
}
