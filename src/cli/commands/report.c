#include "analyze/redact/redact.h"
#include "cli/command.h"
#include "cli/output.h"

#define DEFAULT_NAME "stepscope-report.html"

/* cmake/web.cmake makes these from web/: the page before its data, and after. */
extern const char ss_page_head[], ss_page_tail[];

static ss_status put_page(ss_buffer *page, ss_call *call, const ss_results_options *options, ss_error *err)
{
    ss_diff_input baseline = {call->other_trace, .owners = ss_results_owners(&call->other_results)};
    ss_json_open(&call->json, NULL, '{');
    SS_TRY(ss_write_report(&call->json, call->trace, baseline, options, err));
    ss_json_close(&call->json, '}');
    ss_buffer_printf(page, "%s%s%s", ss_page_head, ss_buffer_text(&call->json.text), ss_page_tail);
    return call->json.text.failed ? ss_fail_nomem(err) : SS_OK;
}

/* Owners are inferred from file paths, which redaction hides. */
static ss_status redact(ss_call *call, ss_error *err)
{
    SS_TRY(ss_results_compute(call->trace, NULL, SS_FACT_OWNERS, &call->results, err));
    if (call->other_trace)
        SS_TRY(ss_results_compute(call->other_trace, NULL, SS_FACT_OWNERS, &call->other_results, err));
    return ss_trace_redact(call->trace, call->other_trace, err);
}

static ss_status run(ss_call *call, ss_error *err)
{
    ss_results_options options = {0};
    SS_TRY(ss_option_timing(call, &options.timing, err));
    const char *name = ss_option_text(call, "output");
    if (!name) {
        name = DEFAULT_NAME;
        SS_TRY(ss_spare_foreign_file(name, err));
    }
    SS_TRY(ss_call_open(call, err));
    SS_TRY(ss_spare_inputs(&name, 1, call->operands, call->trace, err));
    const char *baseline = ss_option_text(call, "against");
    if (baseline) {
        SS_TRY(ss_call_open_path(call, baseline, &call->other_trace, err));
        SS_TRY(ss_spare_inputs(&name, 1, (char *[]){(char *)baseline, NULL}, call->other_trace, err));
    }
    if (ss_option_text(call, "redact"))
        SS_TRY(redact(call, err));
    options.owners = ss_results_owners(&call->results);
    ss_output *output;
    SS_TRY(ss_open_guarded_output(name, &output, err));
    SS_TRY(ss_output_close(output, put_page(&output->pending, call, &options, err), err));
    ss_print_flaws(stderr, call->trace);
    if (strcmp(name, "-") != 0)
        ss_print_line(stderr, "wrote %s", name);
    return SS_OK;
}

const ss_command ss_command_report = {
    .name = "report",
    .purpose = "one HTML file with the findings and their evidence, which works offline",
    .operands = "[PATH...]",
    .example = "stepscope report -o report.html",
    .options =
        (const ss_option[]){
            {"output", 'o', "FILE", "the page to write (default: " DEFAULT_NAME "); - for stdout"},
            {"against", 0, "PATH", "compare with this earlier run"},
            {"redact", 0, NULL, "keep only figures and names from code, for sharing"},
            SS_OPTION_BATCH_SIZE,
            SS_OPTION_RANK,
            {0},
        },
    .max_operands = SIZE_MAX,
    .run = run,
};
