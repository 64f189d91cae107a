#include "present/digest.h"

#include "cli/answer.h"
#include "cli/overwrite.h"

#include <unistd.h>

static ss_status check_usage(const ss_arguments *arguments, ss_error *err)
{
    const char *output = ss_argument_text(arguments, "output");
    if (!output)
        return ss_fail(err, SS_ERR_USAGE, "say where the digest goes, as in: stepscope digest -o node0.digest");
    if (strcmp(output, "-") != 0 && !ss_argument_text(arguments, "force") && access(output, F_OK) == 0)
        return ss_fail(err, SS_ERR_USAGE, "%s exists; --force replaces it", output);
    return SS_OK;
}

static int run(const ss_arguments *arguments)
{
    ss_error err;
    ss_trace *trace = NULL;
    ss_status status = check_usage(arguments, &err);
    if (status == SS_OK)
        status = ss_cli_open(arguments, &trace, &err);
    const char *output = ss_argument_text(arguments, "output");
    if (status == SS_OK)
        status = ss_spare_inputs(&output, 1, arguments, trace, &err);
    if (status == SS_OK)
        status = ss_export_digest(trace, output, &err);
    if (status == SS_OK)
        ss_print_flaws(stderr, trace);
    ss_trace_destroy(trace);
    return ss_cli_exit_status(status, &err);
}

const ss_command ss_command_digest = {
    .name = "digest",
    .purpose = "reduce a node's ranks to one small file, for ranks, summary and check to merge",
    .operands = "[PATH...]",
    .example = "stepscope digest /scratch/capture -o /shared/digests/$HOSTNAME.digest",
    .options =
        (const ss_option[]){
            {"output", 'o', "FILE", "where the digest goes; - for stdout"},
            {"force", 'f', NULL, "replace the file if it exists"},
            {0},
        },
    .max_operands = SIZE_MAX,
    .run = run,
    .reads_digests = true,
};
