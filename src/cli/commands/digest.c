#include "cli/command.h"
#include "cli/output.h"

#include <unistd.h>

static ss_status run(ss_call *call, ss_error *err)
{
    const char *output = ss_option_text(call, "output");
    if (!output)
        return ss_fail(err, SS_ERR_USAGE, "say where the digest goes, as in: stepscope digest -o node0.digest");
    if (strcmp(output, "-") != 0 && !ss_option_text(call, "force") && access(output, F_OK) == 0)
        return ss_fail(err, SS_ERR_USAGE, "%s exists; --force replaces it", output);
    SS_TRY(ss_call_open(call, err));
    SS_TRY(ss_spare_inputs(&output, 1, call->operands, call->trace, err));
    ss_output *file;
    SS_TRY(ss_open_guarded_output(output, &file, err));
    SS_TRY(ss_output_close(file, ss_put_digest(&file->pending, call->trace, err), err));
    ss_print_flaws(stderr, call->trace);
    return SS_OK;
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
