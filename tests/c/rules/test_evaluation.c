#include "made_facts.h"

typedef struct parameters {
    int steps, count; /* the first `count` of every 5 steps are followed by an evaluation */
    double length;    /* over that of those 5 steps */
} parameters;

static const parameters usual = {10, 2, 1.01};

static made_outcome run(parameters p)
{
    made_start();
    for (int i = 0; i < p.steps; i++) {
        const ss_step *step = made_phases(0, 10 * MS, 0);
        ss_step batch = {step->begin, step->end, llround(p.length * 50 * MS)};
        CHECK(i % 5 || i / 5 >= p.count || ss_vec_push(&made.process->evaluations, batch));
    }
    made.stack_times->evaluation = made_at(30);
    return made_judge(&ss_evaluation_rule);
}

int main(void)
{
    EXPECT(FIRES);
    CHECK_TEXT(made.finding->message, "after one step in 5, training stops for 50.5 ms: evaluation at train.py:30");
    EXPECT(SILENT, p.length = 0.99);
    EXPECT(SILENT, p.count = 1, p.length = 10);
    EXPECT(FIRES, p.steps = 20);
    EXPECT(SILENT, p.steps = 21);
    EXPECT(UNSEEN, p.steps = 9);
    EXPECT(SILENT, p.steps = 9, p.count = 0);
    return 0;
}
