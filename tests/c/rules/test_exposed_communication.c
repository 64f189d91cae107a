#include "made_facts.h"

typedef struct parameters {
    double exposed, on_path, waited; /* in a step of 100 ms */
} parameters;

static const parameters usual = {10.1 * MS, 10.1 * MS};

static made_outcome run(parameters p)
{
    made_start();
    ss_rank_kernels *rank = made_kernels();
    rank->breakdown.in[SS_WORK_COMM] = llround(p.exposed);
    rank->breakdown.in[SS_WORK_COMPUTE] -= llround(p.exposed);
    rank->path.parts[SS_PATH_COMM] = llround(p.on_path);
    rank->arrivals = (ss_arrivals){.matched = 1, .waited = llround(p.waited)};
    return made_judge(&ss_exposed_communication_rule);
}

int main(void)
{
    EXPECT(FIRES, p.waited = 5 * MS);
    CHECK_TEXT(made.finding->message, "communication with no compute beside it holds up 10% of each step");
    CHECK_HAS(made.finding->fix, "overlap it");
    EXPECT(FIRES, p.waited = 5.1 * MS);
    CHECK_HAS(made.finding->fix, "speed up the late rank");
    EXPECT(SILENT, p.exposed = 9.9 * MS);
    EXPECT(SILENT, p.on_path = 9.9 * MS);
    return 0;
}
