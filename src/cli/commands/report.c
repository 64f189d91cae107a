#include "analyze/memory/owners.h"
#include "analyze/redact/redact.h"
#include "cli/answer.h"
#include "cli/output_file.h"
#include "cli/overwrite.h"
#include "cli/step_range.h"
#include "present/report/sections.h"
#include "present/text.h"
#include "present/timing.h"

#define DEFAULT_NAME "stepscope-report.html"

static const char *output_name(const ss_arguments *arguments)
{
    const char *name = ss_argument_text(arguments, "output");
    return name ? name : DEFAULT_NAME;
}

static ss_status open_trace(const ss_arguments *arguments, ss_trace **trace, ss_error *err)
{
    SS_TRY(ss_cli_open(arguments, trace, err));
    SS_TRY(ss_spare_inputs((const char *[]){output_name(arguments)}, 1, arguments, *trace, err));
    /* Before redaction, since paths say what PyTorch was doing. */
    return ss_argument_text(arguments, "redact") ? ss_owners_infer(*trace, false, err) : SS_OK;
}

static ss_status open_baseline(const ss_arguments *arguments, ss_trace **baseline, ss_error *err)
{
    char *paths[] = {(char *)ss_argument_text(arguments, "against"), NULL};
    ss_arguments other = *arguments;
    other.operands = paths;
    other.operand_count = 1;
    return paths[0] ? open_trace(&other, baseline, err) : SS_OK;
}

static ss_status append_page(ss_buffer *page, ss_trace *trace, ss_trace *baseline, const ss_timing_options *options,
                             ss_error *err)
{
    char *data = NULL;
    size_t length = 0;
    ss_json json = {.out = open_memstream(&data, &length)};
    if (!json.out)
        return ss_fail_nomem(err);
    ss_json_begin_object(&json, NULL);
    ss_status status = ss_report_write(&json, trace, baseline, options, err);
    ss_json_end_object(&json);
    bool failed = ferror(json.out);
    if (fclose(json.out) != 0 || failed)
        status = ss_fail_nomem(err);
    if (status == SS_OK) {
        ss_buffer_append_string(page, ss_page_head);
        ss_buffer_append(page, data, length);
        ss_buffer_append_string(page, ss_page_tail);
    }
    free(data);
    return status;
}

static ss_status write_report(const ss_arguments *arguments, ss_trace **trace, ss_trace **baseline, ss_error *err)
{
    ss_timing_options options = {0};
    SS_TRY(ss_argument_number(arguments, "batch-size", &options.batch_size, err));
    const char *name = output_name(arguments);
    if (!ss_argument_text(arguments, "output"))
        SS_TRY(ss_spare_foreign_file(name, err));
    SS_TRY(open_trace(arguments, trace, err));
    SS_TRY(open_baseline(arguments, baseline, err));
    if (ss_argument_text(arguments, "redact"))
        SS_TRY(ss_trace_redact(*trace, *baseline, err));
    ss_output *output;
    SS_TRY(ss_cli_open_output(name, &output, err));
    ss_status status = append_page(&output->pending, *trace, *baseline, &options, err);
    if (status != SS_OK) {
        ss_output_discard(output);
        return status;
    }
    SS_TRY(ss_output_commit(output, err));
    ss_print_flaws(stderr, *trace);
    if (strcmp(name, "-") != 0)
        ss_print_line(stderr, "wrote %s", name);
    return SS_OK;
}

static int run(const ss_arguments *arguments)
{
    ss_error err;
    ss_trace *trace = NULL;
    ss_trace *baseline = NULL;
    ss_status status = write_report(arguments, &trace, &baseline, &err);
    ss_trace_destroy(baseline);
    ss_trace_destroy(trace);
    return ss_cli_exit_status(status, &err);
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
