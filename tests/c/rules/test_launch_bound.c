#include "made_facts.h"

typedef struct parameters {
    double share, other_rank;
    int launches;
    double host_step;
    bool lacks_kernels, has_device;
} parameters;

static const parameters usual = {0.201, 0, 20};

static made_outcome run(parameters p)
{
    made_start();
    made_phases(0, p.host_step, 0);
    for (int i = 0; i < 2 && !p.lacks_kernels; i++) {
        ss_rank_kernels *rank = made_kernels();
        rank->idle[SS_IDLE_LAUNCH] = llround((i ? p.other_rank : p.share) * 100 * MS);
        rank->launches.call.count = p.launches;
    }
    made.results.known &= p.lacks_kernels ? ~SS_FACT_STEADY_KERNELS : ~0;
    made.results.peak.device = p.has_device ? ss_device_of(SS_DEVICE_CUDA, 0) : 0;
    return made_judge(&ss_launch_bound_rule);
}

int main(void)
{
    EXPECT(FIRES);
    CHECK_TEXT(made.finding->message, "the device idles for 20% of each step, as the host launches kernels too slowly");
    CHECK_HAS(made.finding->evidence, "seen on 1 of 2 ranks");
    EXPECT(FIRES, p.other_rank = 0.5);
    CHECK(made.findings.list.count == 1 && made.finding->rank == 1 && made.finding->gain == 50 * MS);
    EXPECT(SILENT, p.share = 0.199);
    EXPECT(SILENT, p.launches = 19);
    EXPECT(SILENT, p.host_step = 101 * MS);
    EXPECT(SILENT, p.lacks_kernels = true);
    EXPECT(UNSEEN, p.lacks_kernels = p.has_device = true);
    return 0;
}
