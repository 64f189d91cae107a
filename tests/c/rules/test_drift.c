#include "made_facts.h"

typedef struct parameters {
    double parts[5]; /* the step time in each, in units */
    double unit;
    int steps;
    double input_rise, operators_rise;
    bool lacks_operators;
} parameters;

static const parameters usual = {{1, 1.25, 1.5, 1.75, 2.01}, 10 * MS, 10, 1, 1};

static made_outcome run(parameters p)
{
    made_start();
    for (int i = 0; i < p.steps; i++) {
        int part = i * 5 / p.steps;
        made_phases(0, p.parts[part] * p.unit, 0)->input_bytes = llround(1e6 * pow(p.input_rise, part / 4.0));
        ss_vec_last(&made.stack_times->steps)->operators =
            p.lacks_operators ? 0 : llround(1e4 * pow(p.operators_rise, part / 4.0));
    }
    made_cost(12)->of[SS_MEASURE_GROWTH] = 1;
    return made_judge(&ss_drift_rule);
}

#define PARTS(...) memcpy(p.parts, (double[]){__VA_ARGS__}, sizeof p.parts)

int main(void)
{
    EXPECT(FIRES);
    CHECK_HAS(made.finding->message, "steps slow down from 10.0 ms to 20.1 ms");
    CHECK_TEXT(made.finding->evidence, "most of the growth is in forward, caused by train.py:12");
    EXPECT(SILENT, p.parts[4] = 1.99);
    EXPECT(FIRES, p.unit = 0.5 * MS);
    EXPECT(SILENT, p.unit = 0.49 * MS);
    EXPECT(SILENT, p.input_rise = 1.01);
    EXPECT(FIRES, PARTS(1, 1.03, 1.5, 1.57, 2.1));
    EXPECT(SILENT, PARTS(1, 1.03, 1.5, 1.55, 2.1));
    EXPECT(FIRES, PARTS(1, 1.5, 1.36, 1.7, 2.1));
    EXPECT(SILENT, PARTS(1, 1.5, 1.34, 1.7, 2.1));
    EXPECT(FIRES, PARTS(1, 1, 2.19, 2.6, 3));
    EXPECT(SILENT, PARTS(1, 1, 2.21, 2.6, 3));
    EXPECT(FIRES, PARTS(1, 1.1, 1.2, 1.25, 1.31), p.operators_rise = 1.21);
    EXPECT(SILENT, PARTS(1, 1.1, 1.2, 1.25, 1.29), p.operators_rise = 1.21);
    EXPECT(SILENT, PARTS(1, 1.1, 1.2, 1.25, 1.31), p.operators_rise = 1.19);

    EXPECT(UNSEEN, p.steps = 9);
    EXPECT(FIRES, p.lacks_operators = true);
    EXPECT(UNSEEN, PARTS(1, 1.1, 1.2, 1.25, 1.31), p.lacks_operators = true);
    EXPECT(SILENT, PARTS(1, 1.1, 1.2, 1.25, 1.29), p.lacks_operators = true);
    return 0;
}
