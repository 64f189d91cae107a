#include "made_facts.h"

typedef struct parameters {
    double idle; /* in a step of 100 ms */
} parameters;

static const parameters usual = {5.1 * MS};

static ss_name name(const char *text)
{
    return ss_names_intern(&made.results.steady_kernels.names, text, strlen(text));
}

static made_outcome run(parameters p)
{
    made_start();
    ss_rank_kernels *rank = made_kernels();
    rank->idle[SS_IDLE_SYNC] = llround(p.idle);
    ss_kernel_key key = {name("cudaStreamSynchronize"),
                         {.name = name("aten::item"), .file = name("train.py"), .line = 31}};
    ss_kernel_table_add(&rank->waits, (ss_kernel_key){name("cudaEventSynchronize")}, SS_CATEGORY_RUNTIME, 1);
    ss_kernel_table_add(&rank->waits, key, SS_CATEGORY_RUNTIME, 1)->idle_caused = llround(p.idle);
    return made_judge(&ss_host_sync_rule);
}

int main(void)
{
    EXPECT(FIRES);
    CHECK_TEXT(made.finding->evidence,
               "100% of that follows cudaStreamSynchronize in aten::item, called 1 time a step");
    CHECK_EQUAL(made.finding->line, 31);
    EXPECT(SILENT, p.idle = 4.9 * MS);
    return 0;
}
