#include "made_between_passes.h"

int main(void)
{
    test_shared_thresholds(&ss_python_code_rule);
    EXPECT(FIRES, p.line_share = 0.26);
    CHECK_TEXT(made.finding->message, "41% of each step is spent outside the model, the optimizer and the loader");
    CHECK_TEXT(made.finding->evidence, "26% of that is at train.py:7");
    EXPECT(SILENT, p.line_share = 0.24);
    EXPECT(SILENT, p.updates_by_hand = true, p.python_share = 0.49);
    EXPECT(UNSEEN, p.updates_by_hand = true, p.has = 0);
    return 0;
}
