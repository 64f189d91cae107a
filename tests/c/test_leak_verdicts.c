/* The leak table, on made-up traits. */
#include "analyze/leaks/verdicts.h"
#include "check.h"

static const char *verdict(unsigned traits)
{
    return ss_verdict_name(ss_verdict_row_of(traits)->verdict);
}

static void test_no_row_is_hidden_by_an_earlier_one(void)
{
    const ss_verdict_row *row = ss_verdict_table;
    for (; row->with; row++) {
        unsigned earlier_exceptions = 0;
        for (const ss_verdict_row *earlier = ss_verdict_table; earlier < row; earlier++)
            earlier_exceptions |= (earlier->with & ~row->with) ? 0 : earlier->without;
        unsigned choices = earlier_exceptions & ~row->without;
        unsigned extra = choices;
        while (extra && ss_verdict_row_of(row->with | extra) != row)
            extra = (extra - 1) & choices;
        CHECK_EQUAL(ss_verdict_row_of(row->with | extra) - ss_verdict_table, row - ss_verdict_table);
    }
    CHECK(ss_verdict_row_of(0) == row);
}

static void test_order(void)
{
    CHECK_TEXT(verdict(0), "leak");
    CHECK_TEXT(verdict(SS_SLOW), "trivial");
    CHECK_TEXT(verdict(SS_SLOW | SS_LARGE), "leak");
    CHECK_TEXT(verdict(SS_SLOW | SS_FILLING), "bounded");
    CHECK_TEXT(verdict(SS_FILLING | SS_LIMIT_GUESSED), "undecided");
    CHECK_TEXT(verdict(SS_FILLING | SS_LIMIT_GUESSED | SS_REFILL), "bounded");
    CHECK_TEXT(verdict(SS_FILLING | SS_WILL_NOT_FIT), "leak");
    CHECK_TEXT(verdict(SS_FILLING | SS_WILL_NOT_FIT | SS_SHORT_RUN), "undecided");
    CHECK_TEXT(verdict(SS_BRIEF | SS_GARBAGE), "garbage");
    CHECK_TEXT(verdict(SS_GARBAGE | SS_COLLECTOR_OFF), "garbage");
    CHECK_TEXT(verdict(SS_GARBAGE | SS_COLLECTOR_OFF | SS_LONG_RUN), "leak");
    CHECK_TEXT(verdict(SS_FOLLOWS_BATCH), "undecided");
    CHECK_TEXT(verdict(SS_FOLLOWS_BATCH | SS_CONCATENATED), "leak");
    CHECK_TEXT(verdict(SS_IN_EVALUATION), "undecided");
    CHECK_TEXT(verdict(SS_IN_EVALUATION | SS_IN_GRAPH), "leak");
    CHECK_TEXT(verdict(SS_IN_EVALUATION | SS_IN_FINAL_PASS), "bounded");
    CHECK_TEXT(verdict(SS_IN_EVALUATION | SS_IN_FINAL_PASS | SS_IN_GRAPH), "leak");
    CHECK_TEXT(verdict(SS_ARRAYS), "untracked");
    CHECK_TEXT(verdict(SS_ARRAYS | SS_FILLING), "bounded");
}

static void test_reasons_have_their_figures(void)
{
    ss_buffer text = {0};
    ss_verdict_explain(&(ss_traits){SS_FILLING, 1000, 2048}, &text);
    CHECK_TEXT(ss_buffer_text(&text), "it is still filling, and stops at 1,000 items, about 2.00 KiB");
    ss_buffer_release(&text);
}

int main(void)
{
    test_no_row_is_hidden_by_an_earlier_one();
    test_order();
    test_reasons_have_their_figures();
    return 0;
}
