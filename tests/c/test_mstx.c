/* The mstx tool, attached as mstx attaches it and called as torch_npu calls it. Each job is a process of its own. */
#include "../accelerators/other_mstx_tool.h"
#include "base/buffer.h"
#include "base/file.h"
#include "check.h"
#include "model/cursor.h"
#include "read/open.h"

#include <dlfcn.h>
#include <sanitizer/asan_interface.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CORE = 1, DOMAINS, MEMORY, MIB = 1 << 20, NAMES = 10000, RANGES = 200000 };

/* The layouts are stated again, so that a slip in the tool's own cannot pass. */
typedef void (*function)(void);
typedef struct extent {
    uint64_t device, address, bytes; /* the device is the low half; the rest is padding */
} extent;
typedef struct batch {
    uint64_t heap, type, count;
    extent *extents;
    uint64_t *handles;
} batch;

static function slots[4][6];
static char folder[4096];

#define CALL(module, slot, result, ...) ((result(*)(__VA_ARGS__))slots[module][slot])
#define MARK CALL(CORE, 1, void, const char *, void *)
#define BEGIN CALL(CORE, 2, uint64_t, const char *, void *)
#define END CALL(CORE, 3, void, uint64_t)
#define CREATE CALL(DOMAINS, 1, void *, const char *)
#define DESTROY CALL(DOMAINS, 2, void, void *)
#define MARK_IN CALL(DOMAINS, 3, void, void *, const char *, void *)
#define BEGIN_IN CALL(DOMAINS, 4, uint64_t, void *, const char *, void *)
#define END_IN CALL(DOMAINS, 5, void, void *, uint64_t)

static int get_table(int module, function ***out, unsigned *size)
{
    static function *tables[4][6];
    *size = module == CORE ? 5 : 6;
    for (unsigned slot = 1; slot < *size; slot++)
        tables[module][slot] = &slots[module][slot];
    *out = tables[module];
    return 0;
}

static void attach(void)
{
    int (*entry_point)(__typeof__(&get_table)) = dlsym(dlopen(RECORDER, RTLD_LAZY), "InitInjectionMstx");
    CHECK_EQUAL(entry_point(get_table), 0);
    CHECK_EQUAL(entry_point(get_table), 0); /* once for each library that uses mstx */
}

static other_tool_state *load_other_tool(void)
{
    void *library = dlopen(OTHER_TOOL, RTLD_LAZY | RTLD_GLOBAL);
    CHECK(library);
    return dlsym(library, "other_tool");
}

static void describe(ss_process *process, const ss_event *event, ss_buffer *out)
{
    const char *sign = event->kind == SS_EVENT_BEGIN || event->kind == SS_EVENT_ALLOC ? "+" : "-";
    if (event->kind == SS_EVENT_ALLOC || event->kind == SS_EVENT_FREE)
        ss_buffer_printf(out, "%s%d:%lld/%lld ", sign, event->block.device & 0xff, (long long)event->block.bytes / MIB,
                         (long long)event->block.reserved / MIB);
    else if (event->kind == SS_EVENT_MARK)
        ss_buffer_printf(out, "%s ", ss_text(process, event->range.name));
    else if (event->kind == SS_EVENT_BEGIN || (event->kind == SS_EVENT_END && !(event->range.flags & SS_RANGE_CUT)))
        ss_buffer_printf(out, "%s%s ", sign, ss_text(process, event->range.name));
}

static void run(void (*job)(void))
{
    int status;
    pid_t child = fork();
    if (!child) {
        job();
        exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* A block reads "+device:MiB/reserved MiB". */
static void expect(void (*job)(void), const char *events)
{
    run(job);
    ss_trace *trace;
    ss_cursor *cursor;
    ss_buffer found = {0};
    CHECK_EQUAL(ss_trace_open(&(const char *){folder}, 1, NULL, &trace, NULL), SS_OK);
    ss_process *process = trace->processes.items[0];
    CHECK_EQUAL(ss_cursor_open(process, SS_WANT_ALL, &cursor, NULL), SS_OK);
    for (const ss_event *event; (event = ss_cursor_next(cursor));)
        describe(process, event, &found);
    CHECK_EQUAL(ss_cursor_close(cursor, NULL), SS_OK);
    CHECK_TEXT(ss_buffer_text(&found), events);
    ss_buffer_release(&found);
    ss_trace_destroy(trace);
    CHECK_EQUAL(ss_folder_remove(folder, NULL), SS_OK);
}

/* Memory */

static uint64_t own_data = 42;
static uint64_t stale; /* what torch_npu's stack happens to hold */

/* Under AddressSanitizer even reading it is then an error. */
static void leave_unset(void *field)
{
    memcpy(field, &stale, sizeof stale);
    ASAN_POISON_MEMORY_REGION(field, sizeof stale);
}

static extent extent_of(uint32_t device, uint64_t address, uint64_t mib)
{
    return (extent){stale << 32 | device, address, mib * MIB};
}

static void state_heap(const char *domain, uint32_t device, uint64_t mib)
{
    extent whole = extent_of(device, 0x1000, mib);
    struct {
        uint64_t usage_and_type;
        extent *extent;
    } heap = {.extent = &whole};
    leave_unset(&heap.usage_and_type);
    CHECK(CALL(MEMORY, 1, void *, void *, void *)(CREATE(domain), &heap));
    ASAN_UNPOISON_MEMORY_REGION(&heap, sizeof heap);
}

static void allocate(const char *domain, uint32_t device, uint64_t address, uint64_t mib)
{
    extent block = extent_of(device, address, mib);
    batch added = {.count = 1, .extents = &block};
    leave_unset(&added.heap);
    leave_unset(&added.type);
    leave_unset(&added.handles);
    CALL(MEMORY, 3, void, void *, void *)(domain ? CREATE(domain) : NULL, &added);
    ASAN_UNPOISON_MEMORY_REGION(&added, sizeof added);
    CHECK_EQUAL(own_data, 42);
}

static void release(const char *domain, bool by_handle, uint64_t address)
{
    uint64_t reference[] = {by_handle, address};
    uint64_t removed[] = {1, (uintptr_t)reference};
    CALL(MEMORY, 4, void, void *, void *)(domain ? CREATE(domain) : NULL, removed);
}

static void use_every_domain(void)
{
    attach();
    const char *domains[] = {"ptaCaching", "msleaks", "mindsporeMemPool", "ptaWorkspace", "ptaOfNextYear"};
    for (uint32_t i = 0; i < SS_COUNT(domains); i++) {
        state_heap(domains[i], i, 8);
        allocate(domains[i], i, 0x1000, 1);
        state_heap(domains[i], i, 6);
        release(domains[i], false, 0x1000);
    }
    allocate(NULL, 5, 0x1000, 1);
    release(NULL, false, 0x1000);
}

static void report_a_workspace_with_no_heap(void)
{
    attach();
    allocate("msleaks", 3, 0x1000, 2);
    release("msleaks", false, 0x1000);
}

static void register_parts_of_a_block(void)
{
    attach();
    state_heap("ptaCaching", 0, 8);
    allocate("ptaCaching", 0, 0x1000, 4);

    uint64_t handles[2] = {0};
    extent parts[] = {extent_of(0, 0x1000, 1), extent_of(0, 0x1000 + MIB, 1)};
    CALL(MEMORY, 3, void, void *, void *)(CREATE("atb"), &(batch){.count = 2, .extents = parts, .handles = handles});
    CHECK(handles[0] && handles[1] && handles[0] != handles[1]);
    release("atb", true, handles[0]);

    allocate("an operator", 0, 0x1000, 1);
    release("an operator", false, 0x1000);
    MARK("done", NULL);
}

static void release_by_handles_that_nobody_set(void)
{
    attach();
    for (uint64_t address = 0x1000; address < 0x4000; address += 0x1000) {
        allocate("an operator", 2, address, 1);
        release("an operator", true, 0);
    }
}

/* The other tool */

static void annotate(other_tool_state *other)
{
    void *domain = CREATE("comm");
    uint64_t tool_id = 0;
    CALL(CORE, 4, void, uint64_t *)(&tool_id);
    CHECK_EQUAL(tool_id, OTHER_TOOL_ID);
    other->latest_id = 700;
    MARK("one", &tool_id);
    uint32_t outer = (uint32_t)BEGIN("outer", NULL); /* as the Python module cuts it */
    uint64_t inner = BEGIN_IN(domain, "inner", NULL);
    END(outer);
    MARK_IN(domain, "two", NULL);
    END_IN(domain, inner);
    MARK_IN(CREATE("default"), "three", NULL);
    DESTROY(domain);
    CHECK_TEXT(other->calls, "stream-mark - one;begin - outer;begin comm inner;end - 701;mark comm two;end comm 702;"
                             "mark - three;destroy comm ;");
}

static void annotate_beside_an_earlier_tool(void)
{
    other_tool_state *other = load_other_tool();
    attach();
    annotate(other);
}

static void annotate_beside_a_later_tool(void)
{
    attach();
    void *early = CREATE("early");
    uint64_t before = BEGIN_IN(early, "before", NULL);
    other_tool_state *other = load_other_tool();
    uint64_t shared = BEGIN_IN(early, "shared", NULL);
    other->is_collecting = false;
    uint32_t paused = (uint32_t)BEGIN("paused", NULL);
    other->is_collecting = true;
    END_IN(early, before);
    END(paused);
    END_IN(early, shared);
    DESTROY(early);
    CHECK_TEXT(other->calls, "begin early shared;end early 1;destroy early ;");
    other->calls[0] = 0;
    annotate(other);
}

/* Growth */

static size_t memory_in_use(void)
{
    size_t (*of_sanitizer)(void) = dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");
    if (of_sanitizer)
        return of_sanitizer();
    size_t resident = 0;
    size_t of_files = 0;
    FILE *pages = fopen("/proc/self/statm", "r");
    CHECK(pages && fscanf(pages, "%*u %zu %zu", &resident, &of_files) == 2 && fclose(pages) == 0);
    return (resident - of_files) * (size_t)getpagesize();
}

static void make_names_without_end(void)
{
    attach();
    size_t before = memory_in_use();
    for (int i = 0; i < NAMES; i++) {
        char name[1000];
        snprintf(name, sizeof name, "%-900d", i);
        void *domain = CREATE(name);
        CHECK(domain);
        BEGIN_IN(domain, name, NULL);
    }
    CHECK(memory_in_use() < before + 4 * MIB);
}

static void leave_ranges_open_beside_the_other_tool(void)
{
    other_tool_state *other = load_other_tool();
    attach();
    size_t before = memory_in_use();
    for (int i = 1; i <= RANGES; i++)
        CHECK_EQUAL(BEGIN("open", NULL), i);
    CHECK(memory_in_use() < before + 4 * MIB);
    for (int i = 1; i <= RANGES; i++)
        END((uint64_t)i);
    CHECK_EQUAL(other->sum_of_ended, (uint64_t)RANGES * (RANGES + 1) / 2);
}

int main(void)
{
    char scratch[2048];
    snprintf(scratch, sizeof scratch, "%s/stepscope-test-XXXXXX", ss_scratch_folder());
    CHECK(mkdtemp(scratch));
    snprintf(folder, sizeof folder, "%s/capture", scratch);
    setenv("STEPSCOPE_OUTPUT", folder, 1);

    const uint64_t leftovers[] = {(uintptr_t)&own_data, 0x200, UINT64_MAX, 0};
    for (size_t i = 0; i < SS_COUNT(leftovers); i++) {
        stale = leftovers[i];
        expect(use_every_domain, "+0:1/8 -0:1/6 +1:1/8 -1:1/6 +2:1/8 -2:1/6 +4:1/0 -4:1/0 +5:1/0 -5:1/0 ");
    }
    expect(report_a_workspace_with_no_heap, "+3:2/0 -3:2/0 ");
    expect(register_parts_of_a_block, "+0:4/8 done ");
    expect(release_by_handles_that_nobody_set, "+2:1/0 -2:1/0 ");
    expect(annotate_beside_an_earlier_tool, "one +outer +inner -outer two -inner three ");
    expect(annotate_beside_a_later_tool,
           "+before +shared +paused -before -paused -shared one +outer +inner -outer two -inner three ");
    unsetenv("STEPSCOPE_OUTPUT"); /* the recorder's buffers, which follow the disk's speed, would be measured too */
    run(make_names_without_end);
    run(leave_ranges_open_beside_the_other_tool);
    CHECK_EQUAL(rmdir(scratch), 0);
    return 0;
}
