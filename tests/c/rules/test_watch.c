#include "made_facts.h"

typedef struct parameters {
    int changed; /* of two watches */
    int64_t flags;
} parameters;

static const parameters usual = {1, SS_WATCH_NEW_NAN};

static made_outcome run(parameters p)
{
    made_start();
    for (int i = 0; i < 2; i++) {
        ss_watch watch = {made.process, i, i ? "bias" : "weight", "float32[4]", 10};
        ss_watch_change change = {{.flags = p.flags, .nans = p.flags ? 2 : 0, .first_bad = SS_UNKNOWN},
                                  .step = 7 + i,
                                  made_at(52),
                                  "aten::div_"};
        CHECK(i >= p.changed || ss_vec_push(&watch.changes, change));
        CHECK(ss_vec_push(&made.results.watches, watch));
    }
    return made_judge(&ss_watch_rule);
}

int main(void)
{
    EXPECT(FIRES);
    CHECK_TEXT(made.finding->message, "aten::div_ put NaN into 'weight' in step 7");
    CHECK_HAS(made.finding->evidence, "at train.py:52\nfloat32[4] then held 2 NaN\n");
    EXPECT(FIRES, p.changed = 2, p.flags = 0);
    CHECK_EQUAL(made.findings.list.count, 1);
    CHECK_HAS(made.finding->evidence, "also: aten::div_ first changed 'bias' in step 8");
    EXPECT(SILENT, p.changed = 0);
    return 0;
}
