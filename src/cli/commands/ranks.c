#include "cli/answer.h"
#include "present/ranks/output.h"

enum { DEFAULT_TOP = 16 };

static ss_status answer(ss_trace *trace, const ss_arguments *arguments, ss_error *err)
{
    int64_t top = DEFAULT_TOP;
    SS_TRY(ss_argument_number(arguments, "top", &top, err));
    ss_results results;
    ss_findings findings = {0};
    ss_status status = ss_results_compute(trace, NULL, SS_FACT_DIGESTS, &results, err);
    const ss_ranks *ranks = ss_results_ranks(&results);
    if (status == SS_OK) {
        ss_add_rank_findings(ranks, &findings);
        if (ss_argument_text(arguments, "json"))
            ss_write_ranks(trace, ranks, &findings);
        else
            ss_print_ranks(ranks, &findings, top ? (size_t)top : SIZE_MAX);
    }
    if (status == SS_OK && findings.out_of_memory)
        status = ss_fail_nomem(err);
    ss_findings_release(&findings);
    ss_results_release(&results);
    return status;
}

const ss_command ss_command_ranks = {
    .name = "ranks",
    .purpose = "ranks side by side: who waits, who is late, and who never entered a collective",
    .operands = "[PATH...]",
    .example = "stepscope ranks node0/ node1/",
    .options = (const ss_option[]){SS_OPTION_TOP, SS_OPTION_JSON, {0}},
    .max_operands = SIZE_MAX,
    .answer = answer,
    .reads_digests = true,
};
