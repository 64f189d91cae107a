#include "analyze/leaks/thresholds.h"
#include "judge/wording.h"

static void check(ss_rule_context *context)
{
    SS_VEC_EACH (const ss_growth, leak, &ss_results_leaks(context->results)->leaks)
        ss_find_growth(context, leak)->bytes_per_step = llround(leak->bytes_per_step);
}

const ss_rule ss_leak_rule = {
    .kind = "leak",
    .when = "Tensors keep adding up, and [their verdict](#verdicts-on-growth) is `leak`. The line is the one that "
            "allocates most of them.",
    .urgency = SS_URGENCY_LEAK,
    .scope = SS_WHOLE_RECORD,
    .needs = SS_FACT_PEAK | SS_FACT_LEAKS,
    .fact_thresholds = SS_THRESHOLD_TABLE(SS_LEAK_THRESHOLDS),
    .check = check,
};
