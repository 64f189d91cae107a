#include "made_facts.h"

typedef struct parameters {
    const char *steps; /* 'x' stalls, and 'X' does so for `worst` */
    double step, stall, worst;
    bool in_pass;
    double input_ratio, collector_share;
    double line_share, rarity; /* the stalls' time at one line, and their share of all its time */
} parameters;

static const parameters usual = {"..x...x...x...x.", 10 * MS, 10 * MS, .input_ratio = 1, .rarity = 1};
static const char no_rhythm[] = ".x..x......x....";

static made_outcome run(parameters p)
{
    made_start();
    for (const char *at = p.steps; *at; at++) {
        double lost = *at == 'x' ? p.stall : *at == 'X' ? p.worst : 0;
        ss_step *step = made_phases(0, p.step + (p.in_pass ? lost : 0), p.in_pass ? 0 : lost);
        step->input_bytes = llround(1000 * (lost > 0 ? p.input_ratio : 1));
        step->collector = llround(p.collector_share * lost);
        ss_cost *line = made_cost(23);
        line->of[SS_MEASURE_STALLED] += p.line_share * lost;
        line->of[SS_MEASURE_ALL] += p.line_share * lost / p.rarity;
        line->stalls |= (uint64_t)(lost > 0) << (at - p.steps);
    }
    return made_judge(&ss_periodic_stall_rule);
}

static void test_what_a_stall_is(void)
{
    EXPECT(FIRES, p.stall = 5 * MS);
    EXPECT(SILENT, p.stall = 4.9 * MS);
    EXPECT(FIRES, p.step = MS, p.stall = 3 * MS);
    EXPECT(SILENT, p.step = MS, p.stall = 2.9 * MS);
    EXPECT(FIRES, p.in_pass = true, p.stall = 20 * MS, p.input_ratio = 1.19);
    EXPECT(SILENT, p.in_pass = true, p.stall = 19.9 * MS);
    EXPECT(SILENT, p.in_pass = true, p.stall = 20 * MS, p.input_ratio = 1.21);
}

static void test_stalls_must_matter(void)
{
    EXPECT(FIRES, p.steps = ".x....x....x....x...", p.stall = 5.6 * MS);
    EXPECT(SILENT, p.steps = ".x....x....x....x...", p.stall = 5.5 * MS);
    EXPECT(SILENT, p.steps = ".....X..........", p.worst = 500 * MS, p.collector_share = 1);
    EXPECT(FIRES, p.steps = ".x...X..........", p.worst = 500 * MS, p.stall = 8.5 * MS, p.collector_share = 1);
    EXPECT(SILENT, p.steps = ".x...X..........", p.worst = 500 * MS, p.stall = 8.4 * MS, p.collector_share = 1);
}

static void test_one_slow_stretch_does_not_repeat(void)
{
    EXPECT(SILENT, p.steps = ".......xxxxxxxxx", p.stall = 50 * MS, p.line_share = 1);
    EXPECT(SILENT, p.steps = ".....xxxxx......", p.stall = 50 * MS, p.line_share = 1);
    EXPECT(SILENT, p.steps = ".............xxx", p.stall = 50 * MS, p.line_share = 1);
    EXPECT(FIRES, p.steps = "..xx......xx....", p.stall = 50 * MS, p.line_share = 1);
}

static void test_a_busy_machine_is_no_cause(void)
{
    EXPECT(SILENT, p.steps = no_rhythm, p.stall = 50 * MS);
    EXPECT(FIRES, p.steps = no_rhythm, p.collector_share = 0.5);
    CHECK_HAS(made.finding->message, "garbage collection");
    EXPECT(SILENT, p.steps = no_rhythm, p.collector_share = 0.49);
    EXPECT(FIRES, p.steps = no_rhythm, p.stall = 20 * MS, p.line_share = 0.51, p.rarity = 0.51);
    EXPECT(SILENT, p.steps = no_rhythm, p.stall = 19.9 * MS, p.line_share = 1);
    EXPECT(SILENT, p.steps = no_rhythm, p.stall = 20 * MS, p.line_share = 0.49);
    EXPECT(SILENT, p.steps = no_rhythm, p.stall = 20 * MS, p.line_share = 1, p.rarity = 0.49);
    EXPECT(FIRES, p.steps = no_rhythm, p.stall = 20 * MS, p.in_pass = true, p.line_share = 1, p.rarity = 0.91);
    EXPECT(SILENT, p.steps = no_rhythm, p.stall = 20 * MS, p.in_pass = true, p.line_share = 1, p.rarity = 0.89);
    EXPECT(FIRES, p.steps = "..x...x...x.");
    EXPECT(SILENT, p.steps = "..x...x...x.", p.stall = 20 * MS, p.in_pass = true);
    EXPECT(FIRES, p.steps = "..x...x...x................");
    EXPECT(SILENT, p.steps = "..x...x...x.................", p.stall = 15 * MS);
}

int main(void)
{
    EXPECT(FIRES, p.line_share = 0.25);
    CHECK_TEXT(made.finding->message, "one step in 4 stalls for 10.0 ms: Python code at train.py:23");
    CHECK_EQUAL(made.finding->gain, 2.5 * MS);
    EXPECT(FIRES, p.line_share = 0.24);
    CHECK(!made.finding->file);
    EXPECT(UNSEEN, p.steps = "x.x.x.x.x");
    test_what_a_stall_is();
    test_stalls_must_matter();
    test_one_slow_stretch_does_not_repeat();
    test_a_busy_machine_is_no_cause();
    return 0;
}
