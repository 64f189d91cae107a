#include "cli/bench/result.h"

#include <inttypes.h>
#include <stdlib.h>

static int64_t stated_number(const ss_process *process, const char *key)
{
    const char *text = ss_process_property(process, key);
    return text ? strtoll(text, NULL, 10) : SS_UNKNOWN;
}

/* The last fact that the loop states is the loss, so a process that has it has all the others. */
static ss_status read_facts(const ss_trace *trace, ss_bench_result *out, ss_error *err)
{
    for (size_t i = 0; i < trace->processes.count; i++) {
        const ss_process *process = trace->processes.items[i];
        const char *loss = ss_process_property(process, "bench.loss");
        if (!loss)
            continue;
        out->loss = strtod(loss, NULL);
        out->device = ss_process_property(process, "bench.device");
        out->world_size = stated_number(process, "bench.world_size");
        out->batch_size = stated_number(process, "bench.batch_size");
        out->parameters = stated_number(process, "bench.parameters");
        out->first_step = stated_number(process, "bench.first_step");
        out->warmup = stated_number(process, "bench.warmup");
        out->steps = stated_number(process, "bench.steps") - out->warmup;
        return SS_OK;
    }
    return ss_fail(err, SS_ERR_NO_DATA, "the workload ran, but %s does not record it to the end", trace->path);
}

/* Ranks move in lockstep, so the job is as fast as the slowest. Its pace is taken from the clock, start to end, and
 * not from the sum of the steps, which leaves out the recorder's pauses. */
static ss_status measure_ranks(ss_bench_result *result, ss_error *err)
{
    ss_time longest = 1;
    SS_VEC_EACH (const ss_timing, timing, &result->summary.timings) {
        if ((int64_t)timing->steady.count != result->steps)
            return ss_fail(err, SS_ERR_NO_DATA, "rank %d has %zu of its %" PRId64 " steps in %s", timing->process->rank,
                           timing->steady.count, result->steps, result->summary.trace->path);
        const ss_step *steps = ss_steady_steps(timing);
        longest = SS_MAX(longest, steps[result->steps - 1].end - steps[0].begin);
        result->batch_time = SS_MAX(result->batch_time, timing->steady.mean);
        result->data_time = SS_MAX(result->data_time, timing->steady.phases[SS_PHASE_DATA]);
    }
    double samples = (double)result->steps * (double)result->batch_size * (double)result->world_size;
    result->samples_per_second = samples * 1e9 / (double)longest;
    return SS_OK;
}

ss_status ss_bench_measure(ss_trace *trace, ss_bench_result *out, ss_error *err)
{
    *out = (ss_bench_result){0};
    SS_TRY(read_facts(trace, out, err));
    ss_timing_options measured = {.batch_size = out->batch_size, .steps = {true, out->warmup, INT64_MAX}};
    SS_TRY(ss_summarize(trace, &(ss_results_options){.timing = measured}, 0, &out->summary, err));
    return measure_ranks(out, err);
}
