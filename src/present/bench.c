#include "present/bench.h"

static int64_t stated_number(const ss_process *process, const char *key)
{
    const char *text = ss_process_property(process, key);
    return text ? strtoll(text, NULL, 10) : SS_UNKNOWN;
}

/* The last fact that the loop states is the loss, so a process that has it has all the others. */
static ss_status read_facts(const ss_trace *trace, ss_bench *out, ss_error *err)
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

/* Ranks move in lockstep, so the slowest sets the job's rate. The rate comes from the clock, start to end, because the
 * sum of the steps leaves out the recorder's pauses. */
static ss_status measure_ranks(ss_bench *bench, ss_error *err)
{
    ss_time longest = 1;
    SS_VEC_EACH (const ss_timing, timing, &bench->summary->timings) {
        if ((int64_t)timing->steady.count != bench->steps)
            return ss_fail(err, SS_ERR_NO_DATA, "rank %d has %zu of its %" PRId64 " steps in %s", timing->process->rank,
                           timing->steady.count, bench->steps, bench->summary->trace->path);
        const ss_step *steps = ss_steady_steps(timing);
        longest = SS_MAX(longest, steps[bench->steps - 1].end - steps[0].begin);
        bench->batch_time = SS_MAX(bench->batch_time, timing->steady.mean);
        bench->data_time = SS_MAX(bench->data_time, timing->steady.phases[SS_PHASE_DATA]);
    }
    double samples = (double)bench->steps * (double)bench->batch_size * (double)bench->world_size;
    bench->samples_per_second = samples * 1e9 / (double)longest;
    return SS_OK;
}

ss_status ss_bench_measure(ss_trace *trace, ss_summary *summary, ss_bench *out, ss_error *err)
{
    out->summary = summary;
    SS_TRY(read_facts(trace, out, err));
    ss_timing_options measured = {.batch_size = out->batch_size, .steps = {true, out->warmup, INT64_MAX}};
    SS_TRY(ss_summarize(trace, &(ss_results_options){.timing = measured}, 0, summary, err));
    return measure_ranks(out, err);
}

void ss_write_bench(ss_json *json, const ss_bench *bench)
{
    ss_json_string(json, "workload", bench->workload);
    ss_json_string(json, "device", bench->device);
    ss_json_int(json, "world_size", bench->world_size);
    ss_json_int(json, "batch_size", bench->batch_size);
    ss_json_int(json, "parameters", bench->parameters);
    ss_json_int(json, "steps", bench->steps);
    ss_json_int(json, "warmup_steps", bench->warmup);
    ss_json_double(json, "samples_per_s", bench->samples_per_second);
    ss_json_micros(json, "batch_us", bench->batch_time);
    ss_json_micros(json, "data_us", bench->data_time);
    ss_json_count(json, "peak_bytes", bench->summary->peak.bytes);
    ss_json_double(json, "loss", bench->loss);
    ss_json_string(json, "capture", bench->capture);
    ss_json_strings(json, "profiles", bench->profiles.items, bench->profiles.count);
    ss_write_summary(json, bench->summary);
}

void ss_print_bench(FILE *out, const ss_bench *bench)
{
    const ss_peak *peak = &bench->summary->peak;
    ss_print_line(out, "%s on %s: %s parameters, %" PRId64 " rank%s x batch %" PRId64 ", %s step%s after %s of warm-up",
                  bench->workload, bench->device, ss_format_count(bench->parameters).text, bench->world_size,
                  bench->world_size == 1 ? "" : "s", bench->batch_size, ss_format_count(bench->steps).text,
                  bench->steps == 1 ? "" : "s", ss_format_count(bench->warmup).text);
    ss_print_line(out, "  throughput   %.*f samples/s%s", bench->samples_per_second < 100 ? 2 : 0,
                  bench->samples_per_second, bench->world_size == 1 ? "" : ", all ranks together");
    ss_print_line(out, "  batch time   %s", ss_format_time((double)bench->batch_time).text);
    ss_print_line(out, "  data time    %s", ss_format_time((double)bench->data_time).text);
    ss_print_line(out, "  peak memory  %s",
                  peak->bytes < 0 ? "not measured" : ss_format_bytes((double)peak->bytes).text);
    ss_print_line(out, "  last loss    %.4g", bench->loss);
    ss_print_line(out, "  capture      %s", bench->capture);
    SS_VEC_EACH (const char *const, path, &bench->profiles)
        ss_print_line(out, "  profile      %s", *path);
    fputc('\n', out);
    ss_print_summary(out, bench->summary);
}
