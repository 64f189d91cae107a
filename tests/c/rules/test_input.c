#include "made_facts.h"

typedef struct parameters {
    double step, share;
    int period, last; /* every `period`th step waits, up to this one */
    double delay;     /* a share of the wait */
    ss_worker_activity workers;
} parameters;

static const parameters usual = {10 * MS, 0.301, 1, 12};

static made_outcome run(parameters p)
{
    made_start();
    for (int i = 0; i < 12; i++) {
        double wait = i % p.period || i > p.last ? 0 : p.period * p.share * p.step;
        made_phases(wait, (1 - p.share) * p.step, 0)->delay = llround(p.delay * wait);
    }
    made_cost(5)->of[SS_MEASURE_AWAITING] = 1;
    p.workers.process = made.process;
    p.workers.stack = made_at(40);
    made.results.per_rank.items->workers = p.workers;
    return made_judge(&ss_input_rule);
}

int main(void)
{
    EXPECT(FIRES);
    CHECK_TEXT(made.finding->message, "30% of each step waits for data at train.py:5");
    CHECK_TEXT(made.finding->evidence, "no worker processes");
    EXPECT(SILENT, p.share = 0.299);
    EXPECT(FIRES, p.step = 0.67 * MS);
    EXPECT(SILENT, p.step = 0.66 * MS);

    EXPECT(FIRES, p.period = 4);
    EXPECT(SILENT, p.period = 4, p.share = 0.299);
    EXPECT(FIRES, p.period = 4, p.share = 0.9, p.last = 4);
    EXPECT(SILENT, p.period = 4, p.share = 0.9, p.last = 0);
    EXPECT(FIRES, p.period = 4, p.share = 0.51, p.delay = 1);
    EXPECT(SILENT, p.period = 4, p.share = 0.49, p.delay = 1);

    EXPECT(FIRES, p.workers = (ss_worker_activity){2, 2, 0.7});
    CHECK_HAS(made.finding->fix, "raise num_workers");
    EXPECT(FIRES, p.workers = (ss_worker_activity){4, 2, 0.69});
    CHECK_HAS(made.finding->fix, "persistent_workers");
    EXPECT(FIRES, p.workers = (ss_worker_activity){3, 2, 0.35});
    CHECK_HAS(made.finding->fix, "prefetch_factor");
    CHECK_HAS(made.finding->evidence, "train.py:40");
    EXPECT(FIRES, p.workers = (ss_worker_activity){3, 2, 0.34});
    CHECK_TEXT(made.finding->evidence, "2 workers, busy 34% of the time");
    return 0;
}
