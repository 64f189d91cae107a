/* The shapes of series whose right answer is known by construction. */
#include "analyze/leaks/trend.h"
#include "capture/holder_note.h"
#include "check.h"

enum { BLOCK = 1000 };

/* One digit per step, in base 36: how many blocks are alive or, with `resized`, how large the only one is. */
static ss_trend trend_of(const char *steps, bool resized)
{
    ss_live_totals levels = {0};
    for (int64_t step = 0; steps[step]; step++) {
        int64_t height = strtol((char[]){steps[step], 0}, NULL, 36);
        if (!step || steps[step] != steps[step - 1])
            CHECK(ss_vec_push(&levels, (ss_live_total){step, height * BLOCK, resized ? 1 : height}));
    }
    ss_trend trend;
    CHECK(ss_trend_of(&levels, (int64_t)strlen(steps), (ss_live_total){0}, &trend));
    ss_vec_release(&levels);
    return trend;
}

static void test_shapes(void)
{
    static const struct {
        const char *steps;
        bool resized;
        ss_shape shape;
        double bytes_per_step; /* 0 when it does not matter */
    } cases[] = {
        {"123456789abcdefghijklmnopqrstu", false, SS_SHAPE_GROWING, BLOCK},
        {"123456789abcdefghijklmnopqrstu", true, SS_SHAPE_GROWING, BLOCK},
        {"122222333334444455555666667777", false, SS_SHAPE_GROWING, BLOCK / 5.0},
        {"111111111122222222223333333333", false, SS_SHAPE_GROWING, BLOCK / 10.0},
        {"1222222222222222223456789abcde", false, SS_SHAPE_GROWING, BLOCK},
        {"1234123456789abcdefghijklmnopq", false, SS_SHAPE_GROWING, BLOCK},
        {"132547698badcfehgjilknmporqtsv", false, SS_SHAPE_GROWING, BLOCK},
        {"123453456756789789ab9abcdbcdef", false, SS_SHAPE_GROWING, 2 * BLOCK / 5.0},
        {"123456789abbccddeeffgghhiijjkk", false, SS_SHAPE_GROWING, BLOCK / 2.0},
        {"123456789a23456789ab3456789abc", false, SS_SHAPE_GROWING, BLOCK / 10.0},
        {"111111111111111111111111111111", false, SS_SHAPE_LEVEL},
        {"122222222222222222222222222222", false, SS_SHAPE_LEVEL},
        {"111111111111111111111222222223", false, SS_SHAPE_BRIEF},
        {"000000000000000000000000001234", false, SS_SHAPE_BRIEF},
        {"123456789abccccccccccccccccccc", false, SS_SHAPE_STOPPED},
        {"123456789abcdefghijklmnopqqqqq", false, SS_SHAPE_STOPPED},
        {"1234556778899aaabbbbccccccdddd", false, SS_SHAPE_SLOWING},
        {"123456789a123456789a123456789a", false, SS_SHAPE_SAWTOOTH},
        {"123456789a123456789a123456789a", true, SS_SHAPE_SAWTOOTH},
        {"123456789abcd123456789abcdefgh", false, SS_SHAPE_SAWTOOTH},
        {"5364869a7c8dbfcgdiejgkhmjnkolq", true, SS_SHAPE_VARYING},
    };
    for (size_t i = 0; i < SS_COUNT(cases); i++) {
        ss_trend trend = trend_of(cases[i].steps, cases[i].resized);
        if (trend.shape != cases[i].shape)
            fprintf(stderr, "%s has shape %d\n", cases[i].steps, trend.shape);
        CHECK(trend.shape == cases[i].shape);
        CHECK(!cases[i].bytes_per_step || trend.bytes_per_step == cases[i].bytes_per_step);
    }
}

/* Wherever a run stops in a tooth, and wherever it started in one. */
static void test_no_sawtooth_is_growth(void)
{
    const char *digits = "123456789abcdefghijklmnopqrstuvwxyz";
    for (int tooth = 2; tooth <= 30; tooth++) {
        for (int phase = 0; phase <= tooth / 3; phase++) {
            char steps[100] = "";
            for (int step = 0; step < 3 * tooth + 8; step++) {
                steps[step] = digits[step < tooth - phase ? step : (step + phase) % tooth];
                CHECK(step < tooth - phase || trend_of(steps, false).shape != SS_SHAPE_GROWING);
                CHECK(step < tooth - phase || trend_of(steps, true).shape != SS_SHAPE_GROWING);
            }
        }
    }
}

static void test_holder_notes(void)
{
    ss_arena arena = {0};
    ss_buffer text = {0};
    ss_holder read;
    ss_holder_encode(&(ss_holder){SS_HOLDER_GRAPH, 24, 50, "kept", "kept (list)", "", "float32", "", 9, 7}, &text);
    CHECK(ss_holder_decode(ss_buffer_text(&text), &arena, &read));
    CHECK(read.flags == SS_HOLDER_GRAPH && read.items == 24 && read.limit == 50 && read.filled == 9 && read.share == 7);
    CHECK(strcmp(read.chain, "kept (list)") == 0 && strcmp(read.dtype, "float32") == 0 && !*read.shape);
    CHECK(ss_holder_decode("0\t3\t0\ta\ta\t\t\t", &arena, &read) && read.items == 3 && !read.filled);
    CHECK(!ss_holder_decode("1\t2", &arena, &read));
    ss_buffer_release(&text);
    ss_arena_release(&arena);
}

int main(void)
{
    test_shapes();
    test_no_sawtooth_is_growth();
    test_holder_notes();
    return 0;
}
