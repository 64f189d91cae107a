#include "made_between_passes.h"

int main(void)
{
    test_shared_thresholds(&ss_batch_making_rule);
    EXPECT(FIRES);
    CHECK_TEXT(made.finding->kind, "input");
    CHECK_TEXT(made.finding->message, "41% of each step passes before the forward pass, where the batch is made");
    CHECK_EQUAL(made.finding->line, 7);
    EXPECT(FIRES, p.line_share = 0.51);
    EXPECT(SILENT, p.line_share = 0.49);
    EXPECT(SILENT, p.is_below_forward = true);
    return 0;
}
