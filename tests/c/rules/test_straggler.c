#include "made_ranks.h"

typedef struct parameters {
    const char *steps; /* rank 1 is late in each 'x' by `share` of the step, and in each '-' by `lesser_share` */
    double step, share, lesser_share, input_ratio;
} parameters;

static const parameters usual = {"xxxxx", 10 * MS, 0.201, 0, 1};

static made_outcome run(parameters p)
{
    made_start();
    for (int rank = 0; rank < 2; rank++) {
        ss_digest *digest = made_digest();
        for (const char *at = p.steps; *at; at++) {
            ss_time late = llround((*at == 'x' ? p.share : p.lesser_share) * p.step);
            ss_sampled_step step = {at - p.steps, .input_bytes = llround(1000 * (rank ? p.input_ratio : 1))};
            step.phases[SS_PHASE_FORWARD] = llround(p.step) - late;
            step.phases[rank ? SS_PHASE_DATA : SS_PHASE_COMMUNICATION] = late;
            CHECK(ss_vec_push(&digest->steps, step));
        }
    }
    ss_ranks *ranks = &made.results.ranks;
    CHECK(ss_compare_steps(ranks));
    ranks->straggler = ranks->list.items[1].lateness.straggles ? &ranks->list.items[1] : NULL;
    return made_judge(&ss_straggler_rule);
}

int main(void)
{
    EXPECT(FIRES, p.input_ratio = 1.24);
    CHECK_TEXT(made.finding->message, "rank 1 keeps the others waiting for 2.01 ms per step; it loses most in data");
    CHECK_HAS(made.finding->fix, "check this rank's shard");
    EXPECT(FIRES, p.input_ratio = 1.25);
    CHECK_HAS(made.finding->fix, "balance the shards");
    EXPECT(SILENT, p.share = 0.199);
    EXPECT(FIRES, p.step = MS);
    EXPECT(SILENT, p.step = 0.99 * MS);
    EXPECT(FIRES, p.steps = "xxx--", p.lesser_share = 0.121);
    EXPECT(SILENT, p.steps = "xxx--", p.lesser_share = 0.119);
    EXPECT(FIRES, p.steps = "xxxxxxx-------------", p.share = 0.86);
    EXPECT(SILENT, p.steps = "xxxxxxx-------------", p.share = 0.85);
    EXPECT(SILENT, p.steps = "xxxxxx-------------", p.share = 0.99);
    EXPECT(UNSEEN, p.steps = "xxxx");
    return 0;
}
