#include "made_facts.h"

typedef struct parameters {
    int count, functions;
    double share;
    bool is_import;
} parameters;

static const parameters usual = {3, 1, 0.051};

static made_outcome run(parameters p)
{
    made_start();
    made_phases(0, 1000 * MS, 0);
    for (int i = 0; i < p.count; i++)
        made_note("recompile", i % p.functions ? "loss\n" : "forward\nsize changed",
                  llround(p.share * 1000 * MS / p.count));
    made.process->properties.count = !p.is_import;
    return made_judge(&ss_recompile_rule);
}

int main(void)
{
    EXPECT(FIRES);
    CHECK_TEXT(made.finding->message, "torch.compile recompiled forward 3 times, which took 51.0 ms");
    CHECK_TEXT(made.finding->evidence, "the last time because size changed");
    CHECK_EQUAL(made.finding->line, 3);
    EXPECT(SILENT, p.count = 2);
    EXPECT(SILENT, p.share = 0.049);
    EXPECT(SILENT, p.count = 4, p.functions = 2, p.share = 0.5);
    EXPECT(UNSEEN, p.count = 0, p.is_import = true);
    return 0;
}
