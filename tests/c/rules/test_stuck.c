#include "made_ranks.h"

typedef struct parameters {
    double wait, step;
    int steps_ahead;
    ss_rank_ending waiter;
} parameters;

static const parameters usual = {1000 * MS, 10 * MS, 0, SS_RANK_KILLED};

/* Rank 0 is in collective 21, and rank 1 has finished number 20. */
static made_outcome run(parameters p)
{
    made_start();
    for (int rank = 0; rank < 2; rank++) {
        ss_digest *digest = made_digest();
        digest->knows_progress = true;
        digest->ending = rank ? SS_RANK_KILLED : p.waiter;
        digest->timing.steady.median = llround(p.step);
        digest->timing.step_count = (size_t)(20 + (rank ? 0 : p.steps_ahead));
        digest->last_line = (ss_source_line){"train.py", 30 + rank};
        ss_group_progress progress = {"0", 22 - rank, "gloo:all_reduce", 21 - rank, rank ? 0 : llround(p.wait), !rank};
        CHECK(ss_vec_push(&digest->groups, progress));
    }
    ss_explain_halt(&made.results.ranks);
    return made_judge(&ss_stuck_rule);
}

int main(void)
{
    EXPECT(FIRES);
    CHECK_TEXT(made.finding->message, "rank 1 never entered gloo:all_reduce, collective 21 of group 0");
    CHECK(made.finding->rank == 1 && made.finding->line == 31);
    EXPECT(SILENT, p.wait = 999 * MS);
    EXPECT(FIRES, p.step = 100 * MS);
    EXPECT(SILENT, p.step = 101 * MS);
    EXPECT(FIRES, p.wait = MS, p.waiter = SS_RANK_ENDED, p.steps_ahead = 2);
    EXPECT(SILENT, p.wait = MS, p.waiter = SS_RANK_ENDED, p.steps_ahead = 3);
    return 0;
}
