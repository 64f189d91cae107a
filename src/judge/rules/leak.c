#include "analyze/leaks/thresholds.h"
#include "judge/wording.h"

static void check(ss_rule_context *context)
{
    const ss_leaks *leaks = &context->results->leaks;
    SS_VEC_EACH (const ss_growth, leak, &leaks->leaks)
        ss_find_growth(context, leak)->bytes_per_step = llround(leak->bytes_per_step);
    ss_doubts doubts = {0};
    ss_doubts_copy(&doubts, &leaks->doubts);
    const char *doubt = ss_doubts_explain(&doubts, context->results->trace, SS_DOUBT_LEAKS);
    const char *no_steps = leaks->steps ? NULL : ss_results_why_missing(context->results, SS_FACT_STALLS);
    if (no_steps)
        ss_add_unseen(context, no_steps);
    else if (doubt && !leaks->leaks.count)
        ss_unseen(context, "leaks: %s", doubt);
    context->findings->out_of_memory |= doubts.out_of_memory;
    ss_doubts_release(&doubts);
}

const ss_rule ss_leak_rule = {
    .kind = "leak",
    .when = "Tensors keep adding up, and [their verdict](#verdicts-on-growth) is `leak`. The line is the one that "
            "allocates most of them.",
    .urgency = SS_URGENCY_LEAK,
    .view = "Leaks",
    .scope = SS_WHOLE_RECORD,
    .needs = SS_FACT_PEAK | SS_FACT_LEAKS,
    .fact_thresholds = SS_THRESHOLD_TABLE(SS_LEAK_THRESHOLDS),
    .check = check,
};
