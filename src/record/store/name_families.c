#include "record/store/name_families.h"

#include "base/hash.h"

#include <ctype.h>

/* A family's debt measures how steadily it grows. The first new member in a step adds STEP_DEBT, and others add 1. */
enum {
    STEP_DEBT = 512,
    MOST_STEPS = 64,
    MOST_STEPS_OF_ONE_LENGTH = 1024, /* names of random letters are grouped by their length */
    SHORTEST_HEX = 4,
    MOST_FAMILIES = 1 << 14
};

/* The debt falls by STEP_DEBT in this time. So names that come slowly, as a notebook's cells do, are kept. */
static const int64_t forgiven_ns = INT64_C(30000000000);

/* Whether a word is a hash, an address or the like, and not letters with a number. */
static bool is_code(const char *word, size_t length)
{
    size_t numbers = 0;
    bool is_hex = length >= SHORTEST_HEX;
    for (size_t i = 0; i < length; i++) {
        numbers += isdigit((unsigned char)word[i]) && (!i || !isdigit((unsigned char)word[i - 1]));
        is_hex &= isxdigit((unsigned char)word[i]) != 0;
    }
    return is_hex || numbers > 1;
}

/* Copies the name with a star in place of each number and code. */
static size_t spell_family(const char *text, size_t length, char *name)
{
    size_t used = 0;
    for (size_t at = 0; at < length;) {
        size_t end = at;
        while (end < length && isalnum((unsigned char)text[end]))
            end++;
        bool hides_all = is_code(text + at, end - at);
        for (end = SS_MAX(end, at + 1); at < end; at++)
            if (!hides_all && !isdigit((unsigned char)text[at]))
                name[used++] = text[at];
            else if (!used || name[used - 1] != '*')
                name[used++] = '*';
    }
    return used;
}

static bool is_endless(ss_name_families *families, uint64_t key, uint64_t step, int64_t time, int64_t most_steps)
{
    if (families->list.count == MOST_FAMILIES) {
        families->list.count = 0;
        ss_map_clear(&families->index);
    }
    uint64_t *index = ss_map_put(&families->index, key);
    if (index && !*index && ss_vec_push(&families->list, (ss_name_family){step, time}))
        *index = families->list.count;
    if (!index || !*index)
        return false;
    ss_name_family *family = &families->list.items[*index - 1];
    int64_t most = most_steps * STEP_DEBT;
    int64_t debt = SS_MAX(family->debt - (time - family->time) / (forgiven_ns / STEP_DEBT), 0);
    debt += step != family->step ? STEP_DEBT : 1;
    *family = (ss_name_family){step, time, SS_MIN(debt, 2 * most)};
    return debt > most;
}

size_t ss_name_families_add(ss_name_families *families, const char *text, size_t length, uint64_t step, int64_t time,
                            char name[SS_LONGEST_FAMILY_NAME])
{
    size_t used = spell_family(text, SS_MIN(length, (size_t)SS_LONGEST_FAMILY_NAME), name);
    if (memchr(name, '*', used) && is_endless(families, ss_hash_bytes(name, used), step, time, MOST_STEPS))
        return used;
    name[0] = '*';
    return is_endless(families, length, step, time, MOST_STEPS_OF_ONE_LENGTH);
}

size_t ss_name_families_memory(const ss_name_families *families)
{
    return families->list.count * sizeof(ss_name_family) + families->index.capacity * sizeof(ss_map_entry);
}

void ss_name_families_release(ss_name_families *families)
{
    ss_vec_release(&families->list);
    ss_map_release(&families->index);
}
