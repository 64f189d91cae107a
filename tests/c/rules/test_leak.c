#include "analyze/leaks/leaks.h"
#include "made_facts.h"

/* The facts come from the leak analysis of a made-up step log, so that its thresholds are tested too. */
typedef struct parameters {
    int steps, first, last, period; /* a block is kept in every `period`th step from `first` to `last` */
    int64_t bytes, beside;          /* of such a block, and of all other tensors */
} parameters;

static const parameters usual = {8, 0, INT32_MAX, 1, 4096, 1 << 30};

static made_outcome run(parameters p)
{
    made_start();
    made_block(made.process, p.beside, 0, SS_UNKNOWN)->stack = made_at(2);
    for (int i = 0; i < p.steps; i++) {
        ss_time begin = made_phases(0, MS, 0)->begin;
        if (i >= p.first && i <= p.last && (i - p.first) % p.period == 0)
            made_block(made.process, p.bytes, begin + 1, SS_UNKNOWN)->stack = made_at(39);
    }
    CHECK_EQUAL(ss_leaks_analyze(made.results.trace, NULL, &made.results.leaks, NULL), SS_OK);
    return made_judge(&ss_leak_rule);
}

int main(void)
{
    EXPECT(FIRES);
    CHECK_TEXT(made.finding->message, "4.00 KiB per step on cpu");
    CHECK_TEXT(made.finding->evidence, "allocated at train.py:39");
    CHECK_EQUAL(made.finding->bytes_per_step, 4096);
    EXPECT(UNSEEN, p.steps = 7);
    EXPECT(SILENT, p.steps = 30, p.last = 20);

    EXPECT(SILENT, p.bytes = 4095);
    EXPECT(FIRES, p.bytes = 1024, p.steps = 128, p.beside = 127 << 10);
    EXPECT(SILENT, p.bytes = 1024, p.steps = 127, p.beside = 1);
    EXPECT(SILENT, p.bytes = 1024, p.steps = 128, p.beside = 128 << 10);

    EXPECT(FIRES, p.bytes = 1 << 20, p.steps = 25, p.period = 10);
    EXPECT(UNSEEN, p.bytes = 1 << 20, p.steps = 15, p.period = 10);
    EXPECT(FIRES, p.bytes = 1 << 20, p.steps = 20, p.first = 14);
    EXPECT(UNSEEN, p.bytes = 1 << 20, p.steps = 20, p.first = 15);
    EXPECT(FIRES, p.bytes = 1 << 20, p.steps = 60, p.first = 49);
    EXPECT(UNSEEN, p.bytes = 1 << 20, p.steps = 60, p.first = 50);
    EXPECT(FIRES, p.bytes = 1 << 20, p.steps = 1000, p.first = 899);
    EXPECT(UNSEEN, p.bytes = 1 << 20, p.steps = 1000, p.first = 900);
    return 0;
}
