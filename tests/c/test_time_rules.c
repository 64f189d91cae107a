/* The rules about step time, on simulated runs with more noise than a test could make, and the slicer's loose time. */
#include "analyze/time/quantile.h"
#include "base/hash.h"
#include "judge/summary.h"
#include "made_trace.h"
#include "steps/slicer.h"

#include <math.h>

enum { MS = 1000000, RUNS = 2000 };

static double random_fraction(void)
{
    static uint64_t turn;
    return (double)(ss_hash_pair(++turn, 7) >> 11) / (double)(UINT64_C(1) << 53);
}

typedef void (*fault)(ss_step *step, size_t index, size_t count);

/* Jitter, a neighbour that slows the core for a while, waits for a core that are measured, and rare stalls that are
 * not, such as a hypervisor's. */
static void disturb(ss_step *step, double *slowdown)
{
    if (random_fraction() < 0.05)
        *slowdown = 1 + 0.7 * random_fraction();
    ss_time total = 0;
    for (int phase = 0; phase < SS_PHASE_COUNT; phase++) {
        step->phases[phase] = (ss_time)((double)step->phases[phase] * *slowdown * (1 + 0.2 * random_fraction()));
        total += step->phases[phase];
    }
    int struck = 0;
    for (ss_time at = (ss_time)(random_fraction() * (double)total); at >= step->phases[struck]; struck++)
        at -= step->phases[struck];
    double luck = random_fraction();
    ss_time lost = luck < 0.33 ? (ss_time)(random_fraction() * 80 * MS) : 0;
    step->phases[struck] += lost;
    step->delay = luck < 0.3 ? lost : 0;
}

/* How many of the runs have a finding of `kind`; with NULL, of any kind. */
static int count_findings(size_t steps, fault plant, const char *kind)
{
    int found = 0;
    for (int run = 0; run < RUNS; run++) {
        ss_trace *trace = ss_trace_create("made");
        ss_process *process = made_process(trace, 0, SS_HAS_DELAYS);
        double slowdown = 1;
        for (size_t i = 0; i < steps; i++) {
            ss_step step = {.begin = process->end, .phases = {MS, 3 * MS, 5 * MS, MS, 0, MS / 2}, .input_bytes = 1000};
            if (plant)
                plant(&step, i, steps);
            disturb(&step, &slowdown);
            for (int phase = 0; phase < SS_PHASE_COUNT; phase++)
                step.duration += step.phases[phase];
            process->end = step.end = step.begin + step.duration;
            CHECK(ss_vec_push(&process->steps, step));
        }
        ss_summary summary;
        CHECK_EQUAL(ss_summarize(trace, NULL, 0, &summary, NULL), SS_OK);
        bool has_kind = false;
        SS_VEC_EACH (const ss_finding, finding, &summary.findings.list)
            has_kind |= !kind || strcmp(finding->kind, kind) == 0;
        found += has_kind;
        ss_summary_release(&summary);
        ss_trace_destroy(trace);
    }
    printf("%zu steps, %s: %d of %d\n", steps, kind ? kind : "false alarms", found, RUNS);
    return found;
}

static void slow_data(ss_step *step, size_t index, size_t count)
{
    (void)index, (void)count;
    step->phases[SS_PHASE_DATA] = 15 * (ss_time)MS;
}

static void data_in_bursts(ss_step *step, size_t index, size_t count)
{
    (void)count;
    step->phases[SS_PHASE_DATA] = index % 4 ? 0 : 80 * MS;
}

static void longer_waits(ss_step *step, size_t index, size_t count)
{
    step->phases[SS_PHASE_DATA] = (ss_time)(10 * (size_t)MS + 100 * (size_t)MS * index / count);
}

static void checkpoints(ss_step *step, size_t index, size_t count)
{
    (void)count;
    step->phases[SS_PHASE_OTHER] += index % 6 == 5 ? 100 * MS : 0;
}

static void slowing(ss_step *step, size_t index, size_t count)
{
    step->phases[SS_PHASE_BACKWARD] += (ss_time)(100 * (size_t)MS * index / count);
}

static void longer_sequences(ss_step *step, size_t index, size_t count)
{
    double length = 1 + 2 * (double)index / (double)count;
    step->input_bytes = (int64_t)(1000 * length);
    step->phases[SS_PHASE_FORWARD] = (ss_time)(3 * MS * length * length);
    step->phases[SS_PHASE_BACKWARD] = (ss_time)(5 * MS * length * length);
}

static void test_findings_in_noise(void)
{
    CHECK(count_findings(30, NULL, NULL) <= RUNS / 500);
    CHECK(count_findings(200, NULL, NULL) <= RUNS / 500);
    CHECK(count_findings(30, longer_sequences, NULL) <= RUNS / 500);
    CHECK(count_findings(30, slow_data, "input") >= RUNS * 95 / 100);
    CHECK(count_findings(30, data_in_bursts, "input") >= RUNS * 95 / 100);
    CHECK(count_findings(30, longer_waits, "drift") <= RUNS / 500);
    CHECK(count_findings(30, checkpoints, "periodic-stall") >= RUNS * 95 / 100);
    CHECK(count_findings(200, checkpoints, "periodic-stall") >= RUNS * 95 / 100);
    CHECK(count_findings(200, slowing, "drift") >= RUNS * 85 / 100);
}

static void test_quantiles(void)
{
    double values[] = {9, 1, 7, 3, 3, 5};
    CHECK(ss_quantile(values, 6, 0.5) == 4);
    CHECK(fabs(ss_quantile(values, 6, 0.95) - 8.5) < 1e-9);
    CHECK(ss_quantile(values, 6, 0) == 1 && ss_quantile(values, 6, 1) == 9 && ss_quantile(values, 0, 0.5) == 0);
}

/* Loose time of `length` with these samples in it, whose last `forward` builds a graph; then a backward pass. */
static ss_slice slice_after(ss_slicer *slicer, int64_t length, ss_sample_count samples, int64_t forward)
{
    const ss_activity backward = {.kind = SS_ACTIVITY_BACKWARD};
    int64_t time = slicer->now + length;
    ss_slicer_observe(slicer, samples, time - forward, time);
    ss_slicer_begin(slicer, &backward, time);
    CHECK(ss_slicer_end(slicer, &backward, time + MS));
    return ss_slicer_cut(slicer, 0, time + MS);
}

static void test_loose_time(void)
{
    ss_slicer slicer = {0};
    CHECK_EQUAL(slice_after(&slicer, 900 * (int64_t)MS, (ss_sample_count){9, 9}, MS).phases[SS_PHASE_DATA],
                0); /* set-up */
    ss_slice slice = slice_after(&slicer, 4 * (int64_t)MS, (ss_sample_count){1, 2}, MS);
    CHECK_EQUAL(slice.phases[SS_PHASE_DATA], 2 * MS);
    CHECK_EQUAL(slice.phases[SS_PHASE_FORWARD], MS);
    CHECK_EQUAL(slice.phases[SS_PHASE_OTHER], MS);
    /* A long stall is no fetch, and does not dilute what the short stretches have shown. */
    CHECK_EQUAL(slice_after(&slicer, 500 * (int64_t)MS, (ss_sample_count){0, 50}, MS).phases[SS_PHASE_DATA], 0);
    CHECK_EQUAL(slice_after(&slicer, 4 * (int64_t)MS, (ss_sample_count){0}, MS).phases[SS_PHASE_DATA], 2 * MS);
}

int main(void)
{
    test_quantiles();
    test_loose_time();
    test_findings_in_noise();
    return 0;
}
