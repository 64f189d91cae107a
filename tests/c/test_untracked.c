/* Growth of RSS beside that of tensors, on made runs: a real heap strands a different amount each time. */
#include "analyze/leaks/leaks.h"
#include "made_trace.h"

enum { STEPS = 30, STEP_NS = 1000, KEPT_BYTES = 300 << 10, BASE_RSS = 200 << 20 };

static size_t count_untracked(int64_t rss_per_step, int64_t peak)
{
    ss_trace *trace = ss_trace_create("made");
    ss_process *process = made_process(trace, 0, SS_HAS_MEMORY | SS_HAS_STACKS);
    ss_stack line = made_line(process, 0, "train.py", 7);
    for (int64_t step = 0; step < STEPS; step++) {
        made_block(process, KEPT_BYTES, step * STEP_NS + 1, SS_UNKNOWN)->stack = line;
        made_step(process, step * STEP_NS, (step + 1) * STEP_NS);
        ss_vec_last(&process->steps)->anonymous_rss = BASE_RSS + step * rss_per_step;
    }
    CHECK(ss_vec_push(&process->peaks, (ss_device_peak){.bytes = peak}));
    ss_leaks leaks;
    CHECK_EQUAL(ss_leaks_analyze(trace, NULL, &leaks, NULL), SS_OK);
    CHECK_EQUAL(leaks.leaks.count, 1);
    size_t count = 0;
    SS_VEC_EACH (const ss_growth, growth, &leaks.growth)
        count += growth->verdict == SS_VERDICT_UNTRACKED;
    ss_leaks_release(&leaks);
    ss_trace_destroy(trace);
    return count;
}

int main(void)
{
    CHECK_EQUAL(count_untracked(INT64_C(4) * KEPT_BYTES, 1 << 20), 0);
    CHECK_EQUAL(count_untracked(INT64_C(40) * KEPT_BYTES, 1 << 20), 1);
    CHECK_EQUAL(count_untracked(INT64_C(40) * KEPT_BYTES, 200 << 20), 0);
    return 0;
}
