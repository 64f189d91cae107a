#include "cli/command.h"

#include <ctype.h>
#include <strings.h>

enum { LONGEST_WORD = 32, SHORTEST_PREFIX = 3 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Letters added, dropped, changed, or swapped with their neighbour. */
static size_t count_edits(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t edits[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                edits[i][j] = i + j;
                continue;
            }
            size_t fewest = SS_MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
            fewest = SS_MIN(fewest, edits[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                fewest = SS_MIN(fewest, edits[i - 2][j - 2] + 1);
            edits[i][j] = fewest;
        }
    }
    return edits[a_length][b_length];
}

void ss_suggestion_offer(ss_suggestion *guess, const char *candidate)
{
    size_t length = strlen(candidate);
    if (length > LONGEST_WORD || guess->length > LONGEST_WORD)
        return;
    size_t distance = count_edits(guess->typed, guess->length, candidate, length);
    bool is_prefix = guess->length >= SHORTEST_PREFIX && strncasecmp(guess->typed, candidate, guess->length) == 0;
    if ((is_prefix || distance <= SS_MAX(guess->length, length) / 3) && (!guess->best || distance < guess->distance)) {
        guess->best = candidate;
        guess->distance = distance;
    }
}
