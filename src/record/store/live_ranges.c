#include "record/store/live_ranges.h"

enum { MOST_LISTED = 1024 }; /* a program may begin ranges that it never ends */

static inline void remove_at(ss_live_ranges *ranges, size_t index)
{
    size_t after = --ranges->open.count - index;
    if (after)
        memmove(&ranges->open.items[index], &ranges->open.items[index + 1], after * sizeof(ss_live_range));
}

SS_HOT ss_live_range *ss_live_ranges_add(ss_live_ranges *ranges, const char *name, size_t length)
{
    if (ranges->open.count == MOST_LISTED)
        remove_at(ranges, MOST_LISTED / 2); /* the oldest stay, because they enclose all the others */
    if (!ss_vec_reserve(&ranges->open, ranges->open.count + 1))
        return NULL;
    ss_live_range *range = &ranges->open.items[ranges->open.count++];
    range->name_length = (uint8_t)SS_MIN(length, sizeof range->name);
    if (length)
        memcpy(range->name, name, range->name_length);
    return range;
}

SS_HOT void ss_live_ranges_remove(ss_live_ranges *ranges, uint64_t id)
{
    size_t index = ranges->open.count;
    while (index > 0 && ranges->open.items[index - 1].head.id != id)
        index--;
    if (index)
        remove_at(ranges, index - 1);
}

void ss_live_ranges_encode(const ss_live_ranges *ranges, ss_buffer *out)
{
    ss_buffer_varint(out, ranges->open.count);
    SS_VEC_EACH (const ss_live_range, range, &ranges->open) {
        const ss_range_head *head = &range->head;
        const uint64_t fields[] = {head->id,    (uint64_t)head->begin, head->thread,
                                   head->stack, head->category,        head->flags};
        for (size_t i = 0; i < SS_COUNT(fields); i++)
            ss_buffer_varint(out, fields[i]);
        ss_buffer_counted(out, range->name, range->name_length);
    }
}
