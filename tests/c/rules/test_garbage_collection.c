#include "made_facts.h"

typedef struct parameters {
    int steps, period; /* every `period`th step collects */
    double step, share, delay;
    bool is_import;
} parameters;

static const parameters usual = {5, 1, 10 * MS, 0.201};

static made_outcome run(parameters p)
{
    made_start();
    for (int i = 0; i < p.steps; i++) {
        ss_step *step = made_phases(0, p.step, 0);
        step->collector = i % p.period ? 0 : llround(p.share * p.step);
        step->delay = llround(p.delay);
    }
    made.process->properties.count = !p.is_import;
    return made_judge(&ss_garbage_collection_rule);
}

int main(void)
{
    EXPECT(FIRES);
    CHECK_TEXT(made.finding->message, "20% of each step goes to garbage collection");
    CHECK_EQUAL(made.finding->gain, llround(2.01 * MS));
    EXPECT(SILENT, p.share = 0.199);
    EXPECT(FIRES, p.step = 5 * MS);
    EXPECT(SILENT, p.step = 4.9 * MS);
    EXPECT(SILENT, p.period = 3, p.share = 0.9);
    EXPECT(SILENT, p.delay = MS);
    EXPECT(UNSEEN, p.steps = 4);
    EXPECT(UNSEEN, p.is_import = true);
    return 0;
}
