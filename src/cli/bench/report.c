#include "cli/bench/report.h"

#include "base/units.h"
#include "cli/answer.h"
#include "cli/bench/result.h"
#include "cli/bench/subcommand.h"
#include "cli/overwrite.h"
#include "present/summary/json.h"
#include "present/summary/text.h"
#include "present/text.h"
#include "read/open.h"

#include <inttypes.h>

extern const ss_command ss_command_export, ss_command_ops;

static ss_words one_step_of(const char *capture, int rank, int64_t step)
{
    ss_words words = {0};
    ss_words_add(&words, "%s%s", capture[0] == '-' ? "./" : "", capture);
    ss_words_add(&words, "--rank=%d", rank);
    ss_words_add(&words, "--steps=%" PRId64, step);
    return words;
}

static int write_profile(const char *capture, int rank, int64_t step, const char *table, const char *timeline)
{
    ss_error err;
    if (ss_spare_foreign_file(table, &err) != SS_OK || ss_spare_foreign_file(timeline, &err) != SS_OK)
        return ss_cli_exit_status(SS_ERR_IO, &err);
    ss_words words = one_step_of(capture, rank, step);
    ss_words_add(&words, "--top=0");
    int status = ss_run_subcommand(&ss_command_ops, &words, table);
    if (status != SS_EXIT_DONE)
        return status;
    words = one_step_of(capture, rank, step);
    ss_words_add(&words, "--format=chrome");
    ss_words_add(&words, "--output=%s", timeline);
    return ss_run_subcommand(&ss_command_export, &words, NULL);
}

static int write_profiles(const char *capture, const ss_bench_result *result, const ss_arguments *arguments,
                          ss_words *files)
{
    ss_error err;
    int64_t step = SS_UNKNOWN;
    if (ss_argument_number(arguments, "profile-step", &step, NULL) != SS_OK || step == SS_UNKNOWN)
        return SS_EXIT_DONE;
    const char *folder = ss_argument_text(arguments, "profile-dir");
    SS_VEC_EACH (const ss_timing, timing, &result->summary.timings) {
        int rank = timing->process->rank;
        for (int is_timeline = 0; is_timeline < 2; is_timeline++)
            ss_words_add(files, "%s/%s-step%" PRId64 "-rank%d.%s", folder ? folder : ".", arguments->operands[0], step,
                         rank, is_timeline ? "json" : "txt");
        if (files->failed)
            return ss_cli_exit_status(ss_fail_nomem(&err), &err);
        char **names = &files->list.items[files->list.count - 2];
        int status = write_profile(capture, rank, step - result->first_step, names[0], names[1]);
        if (status != SS_EXIT_DONE)
            return status;
    }
    return SS_EXIT_DONE;
}

static void write_json(const char *name, const char *capture, const ss_bench_result *result, const ss_words *profiles)
{
    ss_json json = ss_begin_json(result->summary.trace);
    ss_json_string(&json, "workload", name);
    ss_json_string(&json, "device", result->device);
    ss_json_int(&json, "world_size", result->world_size);
    ss_json_int(&json, "batch_size", result->batch_size);
    ss_json_int(&json, "parameters", result->parameters);
    ss_json_int(&json, "steps", result->steps);
    ss_json_int(&json, "warmup_steps", result->warmup);
    ss_json_double(&json, "samples_per_s", result->samples_per_second);
    ss_json_micros(&json, "batch_us", result->batch_time);
    ss_json_micros(&json, "data_us", result->data_time);
    ss_json_count(&json, "peak_bytes", result->summary.peak.bytes);
    ss_json_double(&json, "loss", result->loss);
    ss_json_string(&json, "capture", capture);
    ss_json_begin_array(&json, "profiles");
    SS_VEC_EACH (char *const, path, &profiles->list)
        ss_json_string(&json, NULL, *path);
    ss_json_end_array(&json);
    ss_write_summary(&json, &result->summary);
    ss_end_json(&json);
}

static void print_text(const char *name, const char *capture, const ss_bench_result *result, const ss_words *profiles)
{
    const ss_peak *peak = &result->summary.peak;
    ss_print_line(stdout,
                  "%s on %s: %s parameters, %" PRId64 " rank%s x batch %" PRId64 ", %s step%s after %s of warm-up",
                  name, result->device, ss_format_count(result->parameters).text, result->world_size,
                  result->world_size == 1 ? "" : "s", result->batch_size, ss_format_count(result->steps).text,
                  result->steps == 1 ? "" : "s", ss_format_count(result->warmup).text);
    ss_print_line(stdout, "  throughput   %.*f samples/s%s", result->samples_per_second < 100 ? 2 : 0,
                  result->samples_per_second, result->world_size == 1 ? "" : ", all ranks together");
    ss_print_line(stdout, "  batch time   %s", ss_format_time((double)result->batch_time).text);
    ss_print_line(stdout, "  data time    %s", ss_format_time((double)result->data_time).text);
    ss_print_line(stdout, "  peak memory  %s",
                  peak->bytes < 0 ? "not measured" : ss_format_bytes((double)peak->bytes).text);
    ss_print_line(stdout, "  last loss    %.4g", result->loss);
    ss_print_line(stdout, "  capture      %s", capture);
    SS_VEC_EACH (char *const, path, &profiles->list)
        ss_print_line(stdout, "  profile      %s", *path);
    putchar('\n');
    ss_print_summary(stdout, &result->summary);
    ss_print_flaws(stdout, result->summary.trace);
}

int ss_bench_report(const char *capture, const ss_arguments *arguments)
{
    ss_error err;
    ss_trace *trace = NULL;
    ss_bench_result result = {0};
    ss_words profiles = {0};
    ss_status measured = ss_trace_open(&capture, 1, NULL, &trace, &err);
    if (measured == SS_OK)
        measured = ss_bench_measure(trace, &result, &err);
    int status = ss_cli_exit_status(measured, &err);
    if (measured == SS_OK) {
        status = write_profiles(capture, &result, arguments, &profiles);
        if (status != SS_EXIT_DONE)
            profiles.list.count = 0; /* the figures still stand */
        (ss_argument_text(arguments, "json") ? write_json : print_text)(arguments->operands[0], capture, &result,
                                                                        &profiles);
    }
    ss_vec_release(&profiles.list);
    ss_arena_release(&profiles.arena);
    ss_summary_release(&result.summary);
    ss_trace_destroy(trace);
    return status;
}
