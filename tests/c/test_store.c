#include "base/hash.h"
#include "check.h"
#include "model/cursor.h"
#include "model/trace.h"
#include "read/store/spill.h"
#include "read/store/store.h"

enum { COUNT = 20000 };

static ss_record random_range(uint32_t index, uint64_t spread)
{
    uint64_t bits = ss_hash_pair(index, spread);
    /* Mostly rising times with jumps back, as in a real trace, and many ties. */
    ss_time time = (ss_time)(index % 5000 / 3 + bits % spread);
    return (ss_record){.time = time, .kind = SS_EVENT_BEGIN, .range = {.end = time + (bits >> 32 & 7), .name = index}};
}

static void mark_visited(void *context, ss_record *record)
{
    record->range.sequence = (*(int64_t *)context)++;
}

static void check_order(size_t budget, uint64_t spread)
{
    ss_process *process = ss_process_create();
    ss_store *store = ss_store_create(process, budget);
    for (uint32_t i = 0; i < COUNT; i++) {
        ss_record record = random_range(i, spread);
        ss_store_add(store, &record);
    }
    int64_t visited = 0;
    CHECK_EQUAL(ss_store_visit(store, mark_visited, &visited, NULL), SS_OK);
    CHECK_EQUAL(ss_store_finish(store, NULL), SS_OK);

    ss_cursor *cursor;
    CHECK_EQUAL(ss_cursor_open(process, SS_WANT_RANGES, &cursor, NULL), SS_OK);
    int64_t begun = 0;
    ss_record last = {.time = -1};
    for (const ss_event *event; (event = ss_cursor_next(cursor));) {
        ss_record made = random_range(event->range.name, spread);
        CHECK_EQUAL(event->time, event->kind == SS_EVENT_BEGIN ? made.time : made.range.end);
        if (event->kind == SS_EVENT_END)
            continue;
        CHECK_EQUAL(event->range.sequence, begun++);
        CHECK(made.time > last.time || made.range.end < last.range.end ||
              (made.range.end == last.range.end && made.range.name > last.range.name));
        last = made;
    }
    CHECK_EQUAL(ss_cursor_close(cursor, NULL), SS_OK);
    CHECK_EQUAL(begun, COUNT);
    ss_process_destroy(process);
}

/* Records of random bytes are the worst case for packing, and each further one shares more with the last. */
static void test_spilled_records_come_back_bit_for_bit_and_leave_their_places(void)
{
    enum { WORDS = sizeof(ss_record) / sizeof(uint64_t), BATCHES = 65 };
    static uint64_t words[BATCHES][SS_SPILL_BATCH][WORDS];
    static ss_spill_records read;
    ss_spill spill = {0};
    for (size_t batch = 0; batch < BATCHES; batch++) {
        for (size_t i = 0; i < SS_SPILL_BATCH; i++) {
            for (size_t word = 0; word < WORDS; word++)
                words[batch][i][word] = batch < 64 ? ss_hash_pair(i, word + 1) >> batch : 0;
            if (i % 2)
                words[batch][i][2] &= UINT32_MAX; /* a range, so its category counts */
            ss_record record;
            memcpy(&record, words[batch][i], sizeof record);
            CHECK_EQUAL(ss_spill_add(&spill, &record, NULL), SS_OK);
        }
    }
    CHECK_EQUAL(ss_spill_end_run(&spill, NULL), SS_OK);
    size_t blocks = spill.blocks.count;
    for (size_t batch = 0; batch < BATCHES; batch++) {
        CHECK_EQUAL(ss_spill_read(&spill, batch, 0, &read, NULL), SS_OK);
        ss_spill_discard(&spill, batch);
        for (size_t i = 0; i < SS_SPILL_BATCH; i++)
            CHECK_EQUAL(ss_spill_add(&spill, &read.records[read.order[i]], NULL), SS_OK);
    }
    CHECK_EQUAL(ss_spill_end_run(&spill, NULL), SS_OK);
    CHECK(blocks > 2 && spill.blocks.count <= blocks + 1);
    for (size_t batch = 0; batch < BATCHES; batch++) {
        CHECK_EQUAL(ss_spill_read(&spill, BATCHES + batch, 0, &read, NULL), SS_OK);
        for (size_t i = 0; i < SS_SPILL_BATCH; i++)
            CHECK(memcmp((const char *)&read.records[read.order[i]], words[batch][i], sizeof(ss_record)) == 0);
    }
    CHECK(ss_vec_last(&spill.batches)->size < sizeof read.records / 8);
    ss_spill_release(&spill);
}

static void test_an_unusable_folder_is_named(void)
{
    setenv("TMPDIR", "/dev/null/none", 1);
    ss_process *process = ss_process_create();
    ss_store *store = ss_store_create(process, 0);
    for (uint32_t i = 0; i < COUNT; i++)
        ss_store_add(store, &(ss_record){.kind = SS_EVENT_MARK});
    ss_error err;
    CHECK_EQUAL(ss_store_finish(store, &err), SS_ERR_IO);
    CHECK(strstr(err.message, "/dev/null/none") && strstr(err.message, "TMPDIR"));
    ss_process_destroy(process);
}

int main(void)
{
    static const size_t budgets[] = {SIZE_MAX, 300000, 0};
    static const uint64_t spreads[] = {1, 8, 100000};
    for (size_t i = 0; i < SS_COUNT(budgets); i++)
        for (size_t j = 0; j < SS_COUNT(spreads); j++)
            check_order(budgets[i], spreads[j]);
    test_spilled_records_come_back_bit_for_bit_and_leave_their_places();
    test_an_unusable_folder_is_named();
    return 0;
}
