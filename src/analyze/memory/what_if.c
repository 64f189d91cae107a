/* The open stretches cut time into pieces, each with its highest level. Closing a stretch lowers its piece and every
 * later one. Instead of visiting those, the amount is left on the next piece, to hold from there on. */
#include "analyze/memory/what_if.h"

#include "base/search.h"
#include "base/wrapping.h"

static const int64_t NO_LEVEL = INT64_MIN / 2;

typedef struct ss_high_mark {
    uint64_t index;
    int64_t bytes;
} level;

typedef struct ss_open_stretch {
    int64_t highest; /* before the `removed` of this piece and of the older ones is taken off */
    int64_t removed;
    ss_absence older, newer;
} piece;

void ss_high_marks_add(ss_high_marks *levels, int64_t bytes)
{
    while (levels->highs.count && ss_vec_last(&levels->highs)->bytes <= bytes)
        levels->highs.count--;
    levels->out_of_memory |= !ss_vec_push(&levels->highs, (level){levels->count, bytes});
    levels->count++;
}

int64_t ss_high_marks_peak(const ss_high_marks *levels)
{
    return levels->highs.count ? levels->highs.items[0].bytes : 0;
}

void ss_high_marks_release(ss_high_marks *levels)
{
    ss_vec_release(&levels->highs);
    ss_vec_release(&levels->stretches);
}

static int64_t highest_since(const ss_high_marks *levels, uint64_t index)
{
    size_t first = ss_bisect(i, levels->highs.count, levels->highs.items[i].index < index);
    return first < levels->highs.count ? levels->highs.items[first].bytes : NO_LEVEL;
}

static piece *piece_of(const ss_high_marks *levels, ss_absence absence)
{
    return &levels->stretches.items[absence - 1];
}

static void raise_piece(ss_what_if *what_if, const ss_high_marks *levels, ss_absence absence, int64_t bytes)
{
    int64_t *highest = absence ? &piece_of(levels, absence)->highest : &what_if->settled;
    *highest = SS_MAX(*highest, bytes);
}

static void catch_up(ss_what_if *what_if, const ss_high_marks *levels)
{
    if (what_if->seen < levels->count)
        raise_piece(what_if, levels, what_if->newest,
                    ss_wrapping_add(highest_since(levels, what_if->seen), what_if->removed));
    what_if->seen = levels->count;
}

ss_absence ss_what_if_open(ss_what_if *what_if, ss_high_marks *levels)
{
    catch_up(what_if, levels);
    ss_absence opened = levels->unused;
    if (opened) {
        levels->unused = piece_of(levels, opened)->older;
    } else if (ss_vec_add(&levels->stretches)) {
        opened = (ss_absence)levels->stretches.count;
    } else {
        levels->out_of_memory = true;
        return 0;
    }
    *piece_of(levels, opened) = (piece){.highest = NO_LEVEL, .older = what_if->newest};
    if (what_if->newest)
        piece_of(levels, what_if->newest)->newer = opened;
    return what_if->newest = opened;
}

void ss_what_if_close(ss_what_if *what_if, ss_high_marks *levels, ss_absence *absence, int64_t bytes)
{
    if (!*absence)
        return;
    catch_up(what_if, levels);
    piece *closed = piece_of(levels, *absence);
    int64_t removed = ss_wrapping_add(closed->removed, bytes);
    if (closed->highest != NO_LEVEL)
        raise_piece(what_if, levels, closed->older, ss_wrapping_less(closed->highest, removed));
    if (closed->older)
        piece_of(levels, closed->older)->newer = closed->newer;
    if (closed->newer) {
        piece *next = piece_of(levels, closed->newer);
        next->older = closed->older;
        next->removed = ss_wrapping_add(next->removed, removed);
        what_if->removed = ss_wrapping_add(what_if->removed, bytes);
    } else {
        what_if->newest = closed->older;
        what_if->removed = ss_wrapping_less(what_if->removed, closed->removed);
    }
    closed->older = levels->unused;
    levels->unused = *absence;
    *absence = 0;
}

int64_t ss_what_if_peak(ss_what_if *what_if, ss_high_marks *levels)
{
    catch_up(what_if, levels);
    return what_if->settled;
}
