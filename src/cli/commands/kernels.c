#include "analyze/results.h"
#include "cli/answer.h"
#include "cli/step_range.h"
#include "present/kernels/output.h"
#include "present/text.h"
#include "read/device_trace.h"

enum { DEFAULT_TOP = 10 };

typedef struct request {
    ss_kernels_options options;
    unsigned sections;
    int64_t top;
} request;

static ss_status parse_request(const ss_arguments *arguments, void *out, ss_error *err)
{
    request *asked = out;
    *asked = (request){.options = {.kernel = ss_argument_text(arguments, "kernel"),
                                   .sequence_of = ss_argument_text(arguments, "sequences-of"),
                                   .path_of = ss_argument_text(arguments, "path-of")},
                       .top = DEFAULT_TOP};
    if (ss_argument_text(arguments, "instance") && !asked->options.path_of)
        return ss_fail(err, SS_ERR_USAGE, "--instance goes with --path-of; to choose a step, use --steps");
    const char *show = ss_argument_text(arguments, "show");
    if (!show && asked->options.path_of)
        show = "path,on-path";
    else if (!show && asked->options.sequence_of)
        show = "sequences";
    else if (!show && asked->options.kernel)
        show = "kernels,operators,modules,lines";
    SS_TRY(ss_parse_kernel_sections(show, &asked->sections, err));
    SS_TRY(ss_argument_number(arguments, "instance", &asked->options.path_instance, err));
    SS_TRY(ss_argument_number(arguments, "top", &asked->top, err));
    return ss_argument_steps(arguments, &asked->options.steps, err);
}

static const char *what_is_missing(const ss_trace *trace, const ss_kernels *kernels, const request *asked)
{
    if (kernels->work_count)
        return NULL;
    if (kernels->counters.rows.count)
        return "this trace has hardware counters in place of kernel times; for times, record without profiler_metrics";
    if (kernels->unclassified.rows.count)
        return "this trace does not say which of its device events are kernels, so busy and idle time are not known";
    if (asked->options.steps.chosen && ss_trace_has(trace) & SS_HAS_KERNELS)
        return "the chosen steps launched no kernels";
    return "this trace has no kernels; on an accelerator, record them with `stepscope run --kernels 20:23`, with "
           "torch.profiler and ProfilerActivity.CUDA, or with torch_npu.profiler";
}

static ss_status answer(ss_trace *trace, const ss_arguments *arguments, ss_error *err)
{
    const request *asked = arguments->request;
    const char *device_trace = ss_argument_text(arguments, "device-trace");
    if (device_trace && (trace->processes.count != 1 || ss_trace_has(trace) & SS_HAS_KERNELS))
        return ss_fail(err, SS_ERR_USAGE, "--device-trace needs a record of one process that has no kernels yet");
    if (device_trace)
        SS_TRY(ss_device_trace_join(trace->processes.items[0], device_trace, err));
    ss_results results;
    ss_status status =
        ss_results_compute(trace, &(ss_results_options){.kernels = asked->options}, SS_FACT_KERNELS, &results, err);
    const ss_kernels *kernels = ss_results_kernels(&results);
    const char *missing = status == SS_OK ? what_is_missing(trace, kernels, asked) : NULL;
    if (status == SS_OK && ss_argument_text(arguments, "json")) {
        ss_json json = ss_begin_json(trace);
        ss_json_string(&json, "missing", missing);
        ss_write_kernels(&json, kernels);
        ss_end_json(&json);
    } else if (status == SS_OK) {
        ss_print_kernels(kernels, asked->sections, (size_t)asked->top);
        if (missing)
            ss_print_line(stdout, "%s", missing);
    }
    ss_results_release(&results);
    return status;
}

const ss_command ss_command_kernels = {
    .name = "kernels",
    .purpose = "what the accelerator ran, why it idled, and the critical path of a step",
    .operands = "[PATH...]",
    .example = "stepscope kernels trace.json.gz --show idle,waits,lines",
    .options =
        (const ss_option[]){
            {"show", 0, "SECTIONS", "the tables to print, with commas, or all"},
            {"kernel", 0, "TEXT", "list only kernels with this in their name, and who launched them"},
            {"sequences-of", 0, "TEXT", "count the kernel sequences of ranges with this in their name"},
            {"path-of", 0, "TEXT", "the critical path of a range with this in its name, not of the median step"},
            {"instance", 0, "N", "which such range, from 0"},
            {"device-trace", 0, "FILE", "join this trace of device activity alone, by thread and time"},
            SS_OPTION_STEPS,
            SS_OPTION_WINDOW,
            SS_OPTION_RANK,
            SS_OPTION_TOP,
            SS_OPTION_JSON,
            {0},
        },
    .max_operands = SIZE_MAX,
    .parse = parse_request,
    .request_size = sizeof(request),
    .answer = answer,
};
