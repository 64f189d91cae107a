#include "cli/answer.h"
#include "cli/step_range.h"
#include "present/summary/json.h"
#include "present/summary/text.h"
#include "present/timing.h"

static ss_status parse_request(const ss_arguments *arguments, void *out, ss_error *err)
{
    return ss_argument_timing(arguments, out, err);
}

static ss_status answer(ss_trace *trace, const ss_arguments *arguments, ss_error *err)
{
    const ss_timing_options *options = arguments->request;
    SS_TRY(ss_step_range_check(trace, options->steps, err));
    ss_summary summary;
    ss_status status = ss_summarize(trace, &(ss_results_options){.timing = *options}, 0, &summary, err);
    if (status == SS_OK && ss_argument_text(arguments, "json")) {
        ss_json json = ss_begin_json(trace);
        ss_write_summary(&json, &summary);
        ss_end_json(&json);
    } else if (status == SS_OK) {
        ss_print_summary(stdout, &summary);
    }
    ss_summary_release(&summary);
    return status;
}

const ss_command ss_command_summary = {
    .name = "summary",
    .purpose = "the verdict: what leaks, what is slow, and what to do about it",
    .operands = "[PATH...]",
    .example = "stepscope summary",
    .options = (const ss_option[]){SS_OPTION_BATCH_SIZE, SS_OPTION_STEPS, SS_OPTION_RANK, SS_OPTION_JSON, {0}},
    .max_operands = SIZE_MAX,
    .parse = parse_request,
    .request_size = sizeof(ss_timing_options),
    .answer = answer,
    .reads_digests = true,
};
