#include "analyze/memory/what_if.h"
#include "analyze/results.h"
#include "made_trace.h"

static uint32_t next_random(uint32_t *state)
{
    *state = *state * 1664525 + 1013904223;
    return *state >> 8;
}

/* Against subtracting from every level of a stored timeline. */
static void what_if_equals_brute_force(uint32_t seed)
{
    enum { MOVES = 300, SLOTS = 6 };
    int64_t timeline[MOVES];
    size_t length = 0;
    size_t opened_at[SLOTS] = {0};
    ss_absence absences[SLOTS] = {0};
    ss_high_marks levels = {0};
    ss_what_if what_if = {0};
    for (size_t move = 0; move < MOVES + SLOTS; move++) {
        size_t slot = move < MOVES ? next_random(&seed) % (2 * SLOTS) : move - MOVES;
        if (slot >= SLOTS) {
            timeline[length] = 1000 + next_random(&seed) % 200;
            ss_high_marks_add(&levels, timeline[length++]);
        } else if (absences[slot]) {
            int64_t bytes = next_random(&seed) % 100;
            ss_what_if_close(&what_if, &levels, &absences[slot], bytes);
            for (size_t i = opened_at[slot]; i < length; i++)
                timeline[i] -= bytes;
        } else if (move < MOVES) {
            absences[slot] = ss_what_if_open(&what_if, &levels);
            opened_at[slot] = length;
        }
    }
    int64_t peak = 0;
    for (size_t i = 0; i < length; i++)
        peak = SS_MAX(peak, timeline[i]);
    CHECK(ss_what_if_peak(&what_if, &levels) == peak);
    ss_high_marks_release(&levels);
}

static void a_long_log_spills_and_reads_back(void)
{
    enum { COUNT = 4300000 };
    ss_owner_log log = {0};
    ss_block block = {.stack = 3};
    uint64_t place;
    for (uint64_t i = 0; i < COUNT; i++)
        CHECK(ss_owner_log_add(&log, &place, NULL) == SS_OK &&
              ss_owner_log_set(&log, place, &block, i % 7, i == 6, NULL) == SS_OK);
    CHECK(log.spilled && log.recent.count < COUNT);
    CHECK(ss_owner_log_set(&log, 5, &(ss_block){.stack = 4}, SS_OWNER_INPUT, true, NULL) == SS_OK);
    *ss_map_get(&log.sites, ss_map_key(4, 0)) = 1;
    ss_owner_reader reader = {0};
    for (uint64_t i = 0; i < COUNT; i++) {
        block.stack = i <= 5 ? 4 : 3; /* only the first of these sites leaks */
        CHECK(ss_owner_log_read(&log, &reader, &block, NULL) == SS_OK &&
              block.owner == (i == 5 ? SS_OWNER_LEAKED : i % 7));
    }
    ss_owner_log_release(&log);
}

/* As in an imported trace: phases, and no statement of owners. Each owner has a size of its own. */
static void phases_and_lifetimes_tell_owners(void)
{
    ss_trace *trace = ss_trace_create("made");
    ss_process *process = made_process(trace, 0, SS_HAS_MEMORY | SS_HAS_OPERATORS | SS_HAS_PHASES);
    made_block(process, 1, 5, SS_UNKNOWN)->origin = SS_ORIGIN_EARLIER;
    for (ss_time at = 100; at <= 300; at += 100) {
        made_step(process, at, at + 100);
        ss_vec_last(&process->steps)->updated = at + 90;
        made_range(process, 0, SS_CATEGORY_PHASE, "forward", at + 10, at + 30);
        made_range(process, 0, SS_CATEGORY_PHASE, "backward", at + 30, at + 45);
        made_range(process, 0, SS_CATEGORY_PHASE, "communication", at + 45, at + 50);
        made_range(process, 0, SS_CATEGORY_PHASE, "backward", at + 50, at + 60);
        made_range(process, 0, SS_CATEGORY_PHASE, "optimizer", at + 70, at + 90);
        made_block(process, 2, at + 5, at + 95);    /* the batch */
        made_block(process, 4, at + 15, at + 55);   /* saved for backward */
        made_block(process, 8, at + 35, at + 95);   /* a gradient */
        made_block(process, 128, at + 40, at + 55); /* outlives a collective, but not backward */
    }
    made_block(process, 16, 175, SS_UNKNOWN);
    ss_results results;
    CHECK(ss_results_compute(trace, NULL, SS_FACT_HOLDINGS, &results, NULL) == SS_OK);
    ss_memory memory = results.memory;
    CHECK(memory.count == 1 && memory.items[0].steps.count == 3);
    const ss_by_owner expected = {{[SS_OWNER_OTHER] = 1,
                                   [SS_OWNER_INPUT] = 2,
                                   [SS_OWNER_ACTIVATION] = 4,
                                   [SS_OWNER_GRADIENT] = 8,
                                   [SS_OWNER_OPTIMIZER_STATE] = 16,
                                   [SS_OWNER_TEMPORARY] = 128}};
    CHECK(memcmp(&memory.items[0].moments[SS_AT_PEAK].owners, &expected, sizeof expected) == 0);
    CHECK(memory.items[0].moments[SS_AFTER_STEP].bytes == 1 + 2 + 8 + 16);
    ss_results_release(&results);
    ss_trace_destroy(trace);
}

int main(void)
{
    for (uint32_t seed = 0; seed < 500; seed++)
        what_if_equals_brute_force(seed);
    a_long_log_spills_and_reads_back();
    phases_and_lifetimes_tell_owners();
    return 0;
}
