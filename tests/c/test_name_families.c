/* Which names count as made up without end. */
#include "base/hash.h"
#include "check.h"
#include "record/store/name_families.h"

#include <inttypes.h>

enum { MILLISECOND = 1000000 };

static ss_name_families families;

/* The name under which `text` would be stored. */
static const char *stored(const char *text, uint64_t step, int64_t time)
{
    static char name[SS_LONGEST_FAMILY_NAME + 1];
    size_t length = ss_name_families_add(&families, text, strlen(text), step, time, name);
    name[length] = '\0';
    return length ? name : text;
}

static const char *after_steps(const char *format, uint64_t steps, int64_t step_time)
{
    static char text[128];
    const char *last = NULL;
    ss_name_families_release(&families);
    for (uint64_t step = 0; step < steps; step++) {
        snprintf(text, sizeof text, format, strchr(format, 'x') ? ss_hash_pair(step, 1) : step);
        last = stored(text, step, (int64_t)step * step_time);
    }
    return last;
}

static void test_a_name_in_every_step(void)
{
    CHECK_TEXT(after_steps("<generated %" PRIu64 ">", 50, MILLISECOND), "<generated 49>");
    CHECK_TEXT(after_steps("<generated %" PRIu64 ">", 100, MILLISECOND), "<generated *>");
    CHECK_TEXT(after_steps("Net.Block%" PRIu64 ".fc", 100, 1000 * (int64_t)MILLISECOND), "Net.Block*.fc");
    CHECK_TEXT(after_steps("/tmp/job_%" PRIx64 ".py", 100, MILLISECOND), "/tmp/job_*.py");
    CHECK_TEXT(stored("evaluate", 100, 0), "evaluate");
}

static void test_a_notebook_keeps_its_cells(void)
{
    CHECK_TEXT(after_steps("<cell %" PRIu64 ">", 5000, 40000 * (int64_t)MILLISECOND), "<cell 4999>");
}

static void test_a_wide_model_keeps_its_layers(void)
{
    ss_name_families_release(&families);
    char text[64];
    for (int expert = 0; expert < 61 * 256; expert++) {
        snprintf(text, sizeof text, "Net.layers.%d.experts.%d", expert / 256, expert % 256);
        CHECK(stored(text, (uint64_t)expert / 1000, 0) == text);
    }
}

static void test_random_letters(void)
{
    ss_name_families_release(&families);
    char text[] = "zzzzzzzzzzzz";
    size_t kept = 0;
    for (uint64_t step = 0; step < 20000; step++) {
        for (size_t i = 0; text[i]; i++)
            text[i] = (char)('g' + ss_hash_pair(step, i) % 20);
        kept += stored(text, step, 0) == text;
    }
    CHECK(kept > 1000 && kept < 1100);
}

int main(void)
{
    test_a_name_in_every_step();
    test_a_notebook_keeps_its_cells();
    test_a_wide_model_keeps_its_layers();
    test_random_letters();
    ss_name_families_release(&families);
    return 0;
}
