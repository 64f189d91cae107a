#include "base/hash.h"
#include "base/json.h"
#include "base/map.h"
#include "base/names.h"
#include "base/pairs.h"
#include "base/terms.h"
#include "base/units.h"
#include "base/utf8.h"
#include "base/varint.h"
#include "check.h"

static void map_agrees_with_an_array(void)
{
    enum { KEYS = 512 };
    uint64_t expected[KEYS] = {0};
    ss_map map = {0};
    unsigned seed = 1;
    for (uint64_t round = 1; round < 200000; round++) {
        uint64_t key = (uint64_t)rand_r(&seed) % KEYS;
        uint64_t removed = 0;
        if (rand_r(&seed) % 2) {
            CHECK_EQUAL(*ss_map_put(&map, key), expected[key]);
            *ss_map_get(&map, key) = expected[key] = round;
        } else {
            CHECK_EQUAL(ss_map_remove(&map, key, &removed), expected[key] != 0);
            CHECK_EQUAL(removed, expected[key]);
            expected[key] = 0;
        }
    }
    size_t visited = 0;
    size_t position = 0;
    for (const ss_map_entry *entry; (entry = ss_map_next(&map, &position)); visited++)
        CHECK_EQUAL(entry->value, expected[entry->key]);
    CHECK_EQUAL(visited, map.count);
    ss_map_release(&map);
}

static void names_keep_their_ids(void)
{
    ss_names names = {0};
    char text[32];
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 1; i <= 5000; i++) {
            snprintf(text, sizeof text, "name %d", i);
            CHECK_EQUAL(ss_names_intern_string(&names, text), i);
        }
    }
    CHECK_TEXT(ss_names_text(&names, 77), "name 77");
    CHECK_EQUAL(ss_names_find(&names, "absent", 6), 0);
    ss_names_release(&names);
}

static void varints_round_trip_and_stop_at_the_end(void)
{
    const int64_t values[] = {0, -1, 63, 64, -65, INT64_MAX, INT64_MIN};
    ss_buffer buffer = {0};
    for (size_t i = 0; i < SS_COUNT(values); i++)
        ss_buffer_signed(&buffer, values[i]);
    ss_scanner scanner = ss_scanner_over(buffer.bytes, buffer.length);
    for (size_t i = 0; i < SS_COUNT(values); i++)
        CHECK_EQUAL(ss_scan_signed(&scanner), values[i]);
    CHECK(!scanner.failed);
    ss_scan_varint(&scanner);
    CHECK(scanner.failed);
    ss_buffer_release(&buffer);
}

static void awkward_text_stays_text(void)
{
    const char *awkward = "\"\\\n\x1b<\xff\xe4\xb8\xad";
    ss_json json = {0};
    SS_JSON_ARRAY (&json, NULL) {
        ss_json_string(&json, NULL, awkward);
        ss_json_micros(&json, NULL, -5);
        ss_json_micros(&json, NULL, 1234567);
        ss_json_int(&json, NULL, 0);
    }
    CHECK_TEXT(ss_buffer_text(&json.text), "[\"\\\"\\\\\\u000a\\u001b\\u003c\\\\xff\xe4\xb8\xad\",-0.005,1234.567,0]");
    ss_buffer_release(&json.text);

    ss_buffer line = {0};
    ss_utf8_append_printable(&line, awkward, strlen(awkward));
    CHECK_TEXT(ss_buffer_text(&line), "\"\\\\x0a\\x1b<\\xff\xe4\xb8\xad");
    ss_buffer_release(&line);
}

static void long_json_is_streamed_whole_in_bounded_memory(void)
{
    enum { ITEMS = 1000000 };
    ss_json json = {.stream = tmpfile()};
    SS_JSON_ARRAY (&json, NULL)
        for (int i = 0; i < ITEMS; i++)
            ss_json_int(&json, NULL, 7);
    ss_json_flush(&json);
    CHECK_EQUAL(ftell(json.stream), 2 * ITEMS + 1);
    CHECK(json.text.capacity < ITEMS / 4);
    ss_buffer_release(&json.text);
    fclose(json.stream);
}

static void units_read_as_people_write_them(void)
{
    CHECK_TEXT(ss_format_bytes(4000000).text, "3.81 MiB");
    CHECK_TEXT(ss_format_bytes(512).text, "512 B");
    CHECK_TEXT(ss_format_time(41200000).text, "41.2 ms");
    CHECK_TEXT(ss_format_count(-1234567).text, "-1,234,567");
    int64_t bytes = 0;
    CHECK(ss_parse_bytes("1.5GiB", &bytes));
    CHECK_EQUAL(bytes, 3 << 29);
    CHECK(!ss_parse_bytes("12 apples", &bytes));
    ss_device device = 0;
    CHECK(ss_device_parse("cuda:3", &device));
    CHECK_TEXT(ss_device_name(device).text, "cuda:3");
}

static void check_pairs(size_t count, uint64_t disorder)
{
    ss_pairs pairs = {0};
    for (uint64_t i = 0; i < count; i++)
        CHECK(ss_vec_push(&pairs, (ss_pair){2 * (i / 2 + ss_hash_pair(i, count) % disorder), i}));
    CHECK(ss_pairs_sort(&pairs));
    for (size_t i = 0; i < count; i++) {
        const ss_pair *pair = &pairs.items[i];
        CHECK_EQUAL(pair->key, 2 * (pair->value / 2 + ss_hash_pair(pair->value, count) % disorder));
        bool repeats = i && pair[-1].key == pair->key;
        CHECK(!i || pair[-1].key < pair->key || (repeats && pair[-1].value < pair->value));
        size_t place = ss_hash_pair(i, disorder) % (count + 1);
        CHECK(repeats || ss_pairs_find(&pairs, pair->key, &place) == pair);
        CHECK(!ss_pairs_find(&pairs, pair->key + 1, &place));
    }
    ss_vec_release(&pairs);
}

static void pairs_sort_stably_and_are_found_from_anywhere(void)
{
    for (size_t count = 0; count < 3000; count = count * 2 + 1)
        for (uint64_t disorder = 1; disorder < 100000; disorder *= 7)
            check_pairs(count, disorder);
}

int main(void)
{
    map_agrees_with_an_array();
    pairs_sort_stably_and_are_found_from_anywhere();
    names_keep_their_ids();
    varints_round_trip_and_stop_at_the_end();
    awkward_text_stays_text();
    long_json_is_streamed_whole_in_bounded_memory();
    units_read_as_people_write_them();
    return 0;
}
