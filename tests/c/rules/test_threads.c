#include "made_facts.h"

typedef struct parameters {
    int threads, cores;
    double delay;
    bool lacks_delays, is_import;
} parameters;

static const parameters usual = {2, 1, 0.101};

static made_outcome run(parameters p)
{
    made_start();
    made_phases(0, 100 * MS, 0)->delay = llround(p.delay * 100 * MS);
    made_note("threads", "", p.threads);
    made_note("cores", "0", p.cores);
    made.process->has &= p.lacks_delays ? ~SS_HAS_DELAYS : ~0;
    made.process->properties.count = !p.is_import;
    return made_judge(&ss_threads_rule);
}

int main(void)
{
    EXPECT(FIRES);
    CHECK_TEXT(made.finding->message, "PyTorch runs 2 threads on 1 core");
    CHECK_HAS(made.finding->fix, "torch.set_num_threads(1)");
    EXPECT(SILENT, p.delay = 0.099);
    EXPECT(SILENT, p.threads = 1);
    EXPECT(SILENT, p.cores = 2);
    EXPECT(UNSEEN, p.lacks_delays = true);
    EXPECT(SILENT, p.lacks_delays = true, p.cores = 2);
    EXPECT(UNSEEN, p.threads = 0, p.is_import = true);
    return 0;
}
