#include "made_facts.h"

typedef struct parameters {
    double full, leaked; /* shares of the capacity, and of what was held */
    bool was_killed;
    int64_t request;
} parameters;

static const parameters usual = {0.901, 0, true};

static made_outcome run(parameters p)
{
    enum { CAPACITY = 1 << 30 };
    static ss_device_memory memory;
    made_start();
    if (p.was_killed)
        ss_process_set_property(made.process, "ending", "unclosed");
    ss_moment moment = {.exists = true, .step = SS_UNKNOWN, .stack = made_at(14), .bytes = llround(p.full * CAPACITY)};
    moment.owners.bytes[SS_OWNER_LEAKED] = llround(p.leaked * (double)moment.bytes);
    moment.owners.bytes[SS_OWNER_ACTIVATION] = moment.bytes - moment.owners.bytes[SS_OWNER_LEAKED];
    memory = (ss_device_memory){made.process, .failed_bytes = p.request, .capacity = CAPACITY};
    memory.moments[p.request ? SS_AT_FAILURE : SS_AT_END] = moment;
    ss_exhausted_device device = {&memory, ss_exhaustion_explain(&memory)};
    CHECK(!ss_memory_ran_out(device.exhaustion.kind) || ss_vec_push(&made.results.exhaustions, device));
    return made_judge(&ss_oom_rule);
}

int main(void)
{
    EXPECT(FIRES, p.was_killed = false, p.full = 0.5, p.request = 1 << 30);
    CHECK_TEXT(made.finding->message,
               "out of memory on cpu: a request for 1.00 GiB failed with 512 MiB held, at train.py:14");
    CHECK_TEXT(made.finding->evidence, "held: activations");
    CHECK_TEXT(ss_finding_heading(made.finding), "OOM");
    EXPECT(FIRES, p.leaked = 0.099);
    CHECK_HAS(made.finding->message, "probably out of memory");
    CHECK(!made.finding->fix);
    EXPECT(FIRES, p.leaked = 0.101);
    CHECK_HAS(made.finding->fix, "stop the leak");
    EXPECT(SILENT, p.full = 0.899);
    EXPECT(SILENT, p.was_killed = false);
    return 0;
}
