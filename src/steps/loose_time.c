#include "steps/loose_time.h"

#include "base/error.h"

#include <stddef.h>

enum { SMALLEST_SIZE_NS = 16384, REMEMBERED_SAMPLES = 512, MOST_VOTES = 4 };
static const double history_weight = 0.5; /* in samples */

/* Stretches are grouped by length, each group four times as long as the last. So a checkpoint does not affect short
 * ones. */
static size_t size_of(int64_t length)
{
    size_t size = 0;
    for (int64_t limit = SMALLEST_SIZE_NS; length > limit && size + 1 < SS_LOOSE_SIZES; limit *= 4)
        size++;
    return size;
}

static uint32_t votes_of(uint32_t part, uint32_t all)
{
    return all > MOST_VOTES ? (uint32_t)(((uint64_t)part * MOST_VOTES + all / 2) / all) : part;
}

/* A stretch that lost its core has many samples, and must not outweigh the usual ones. So each counts for at most
 * four. */
static void add(ss_sample_count *sum, ss_sample_count count)
{
    sum->fetching += votes_of(count.fetching, count.all);
    sum->preparing += votes_of(count.preparing, count.all);
    sum->all += votes_of(count.all, count.all);
}

static int64_t part_of(const ss_loose_time *loose, uint32_t own, uint32_t like, uint32_t all_like)
{
    if (!like)
        return 0;
    double share = (own + history_weight * like / all_like) / (loose->samples.all + history_weight);
    return (int64_t)(share * (double)loose->length);
}

SS_HOT ss_loose_parts ss_split_loose_time(ss_fetch_history *history, const ss_loose_time *loose, bool before_pass)
{
    ss_sample_count *sizes = history->seen[loose->after_forward * 2 + before_pass];
    size_t size = size_of(loose->length);
    add(&sizes[size], loose->samples);
    while (sizes[size].all > REMEMBERED_SAMPLES)
        sizes[size] = (ss_sample_count){sizes[size].fetching / 2, sizes[size].all / 2, sizes[size].preparing / 2};
    ss_sample_count like = sizes[size];
    /* With no samples of this size, use a neighbouring size. On a busy machine the same code sometimes takes longer. */
    for (size_t shorter = size; !like.all && shorter-- > 0;)
        like = sizes[shorter];
    if (!like.all && size + 1 < SS_LOOSE_SIZES)
        like = sizes[size + 1];
    return (ss_loose_parts){part_of(loose, loose->samples.fetching, like.fetching, like.all),
                            part_of(loose, loose->samples.preparing, like.preparing, like.all)};
}
