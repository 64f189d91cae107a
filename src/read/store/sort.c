/* A merge sort that starts from the stretches that are already in order. A trace is mostly a few long ones, one per
 * thread. */
#include "base/search.h"
#include "read/store/runs.h"

enum { MIN_STRETCH = 16 };

typedef struct key {
    ss_time time;
    uint32_t index;
} key;

static inline bool precedes(const ss_record *records, const key *a, const key *b)
{
    return a->time != b->time ? a->time < b->time : ss_record_precedes(&records[a->index], &records[b->index]);
}

/* Insertion-sorts the keys from `start` on, while each belongs near the end. Returns where it stopped. */
static size_t extend_stretch(const ss_record *records, key *keys, size_t start, size_t count)
{
    size_t end = start + 1;
    for (; end < count; end++) {
        key next = keys[end];
        if (!precedes(records, &next, &keys[end - 1]))
            continue;
        if (end - start > MIN_STRETCH && precedes(records, &next, &keys[end - MIN_STRETCH]))
            break;
        size_t place = end;
        for (; place > start && precedes(records, &next, &keys[place - 1]); place--)
            keys[place] = keys[place - 1];
        keys[place] = next;
    }
    return end;
}

/* Merges keys[0, middle) with keys[middle, count). */
static void merge(const ss_record *records, key *keys, size_t middle, size_t count, key *spare)
{
    size_t settled = ss_bisect(i, middle, !precedes(records, &keys[middle], &keys[i]));
    key *out = keys + settled;
    const key *left = memcpy(spare, out, (middle - settled) * sizeof *keys);
    const key *left_end = left + (middle - settled);
    const key *right = keys + middle;
    while (left < left_end && right < keys + count)
        *out++ = precedes(records, right, left) ? *right++ : *left++;
    memcpy(out, left, (size_t)(left_end - left) * sizeof *keys);
}

static void sort_keys(const ss_record *records, key *keys, size_t count, key *spare)
{
    size_t starts[64]; /* each waiting stretch is over twice as long as the next */
    size_t waiting = 0;
    for (size_t end = 0; end < count;) {
        starts[waiting++] = end;
        end = extend_stretch(records, keys, end, count);
        for (; waiting > 1; waiting--) {
            size_t first = starts[waiting - 2];
            size_t middle = starts[waiting - 1];
            if (end < count && middle - first > 2 * (end - middle))
                break;
            merge(records, keys + first, middle - first, end - first, spare);
        }
    }
}

/* A reader adds few records after its first sort, so they are sorted alone and then put in their places. */
bool ss_records_sort(const ss_record *records, size_t count, uint32_t *order, size_t ordered)
{
    size_t added = count - ordered;
    key *keys = ss_store_allocate((2 * added + 1) * sizeof *keys);
    if (!keys)
        return false;
    for (size_t i = 0; i < added; i++)
        keys[i] = (key){records[ordered + i].time, (uint32_t)(ordered + i)};
    sort_keys(records, keys, added, keys + added);
    while (added-- > 0) {
        const ss_record *record = &records[keys[added].index];
        size_t place = ss_bisect(i, ordered, !ss_record_precedes(record, &records[order[i]]));
        if (place < ordered)
            memmove(order + place + added + 1, order + place, (ordered - place) * sizeof *order);
        order[place + added] = keys[added].index;
        ordered = place;
    }
    free(keys);
    return true;
}
