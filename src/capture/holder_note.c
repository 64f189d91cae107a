#include "capture/holder_note.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { FEWEST_FIELDS = 8, FIELD_COUNT = 10, LONGEST_NUMBER = 18 };

void ss_holder_encode(const ss_holder *holder, ss_buffer *out)
{
    ss_buffer_printf(out, "%" PRId64 "\t%" PRId64 "\t%" PRId64 "\t%s\t%s\t%s\t%s\t%s", holder->flags, holder->items,
                     holder->limit, holder->identity, holder->chain, holder->context, holder->dtype, holder->shape);
    ss_buffer_printf(out, "\t%" PRId64 "\t%" PRId64, holder->filled, holder->share);
}

static int64_t number_or_zero(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits <= LONGEST_NUMBER && !text[digits] ? strtoll(text, NULL, 10) : 0;
}

bool ss_holder_decode(const char *text, ss_arena *arena, ss_holder *out)
{
    char *rest = ss_arena_strdup(arena, text);
    const char *fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (!rest && i < FEWEST_FIELDS)
            return false;
        fields[i] = rest ? strsep(&rest, "\t") : "";
    }
    *out = (ss_holder){.flags = number_or_zero(fields[0]),
                       .items = number_or_zero(fields[1]),
                       .limit = number_or_zero(fields[2]),
                       .identity = fields[3],
                       .chain = fields[4],
                       .context = fields[5],
                       .dtype = fields[6],
                       .shape = fields[7],
                       .filled = number_or_zero(fields[8]),
                       .share = number_or_zero(fields[9])};
    return true;
}
