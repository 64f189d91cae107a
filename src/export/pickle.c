#include "export/pickle.h"

#include "base/put.h"
#include "base/search.h"
#include "base/utf8.h"

enum {
    PROTO = 0x80,
    BININT1 = 'K',
    BININT = 'J',
    LONG1 = 0x8a,
    BINUNICODE = 'X',
    MEMOIZE = 0x94,
    BINGET = 'h',
    LONG_BINGET = 'j'
};

static void put_little_endian(ss_buffer *out, uint8_t before, uint64_t value, size_t size)
{
    uint8_t bytes[10] = {before};
    for (size_t i = 1; i <= size; i++, value >>= 8)
        bytes[i] = (uint8_t)value;
    ss_put(out, bytes, size + 1);
}

ss_pickle ss_pickle_start(ss_buffer *out)
{
    put_little_endian(out, PROTO, 4, 1);
    return (ss_pickle){out};
}

void ss_pickle_unsigned(ss_pickle *pickle, uint64_t value)
{
    if (value <= UINT8_MAX) {
        put_little_endian(pickle->out, BININT1, value, 1);
    } else if (value <= INT32_MAX) {
        put_little_endian(pickle->out, BININT, value, 4);
    } else {
        uint8_t size = (uint8_t)((64 - __builtin_clzll(value)) / 8 + 1); /* with room for a sign bit */
        ss_put_byte(pickle->out, LONG1);
        put_little_endian(pickle->out, size, value, size);
    }
}

void ss_pickle_text(ss_pickle *pickle, const char *text, size_t length)
{
    ss_buffer *out = pickle->out;
    put_little_endian(out, BINUNICODE, 0, 4);
    size_t start = out->length;
    ss_utf8_append_valid(out, text, length);
    for (size_t i = 0; i < 4 && !out->failed; i++)
        out->bytes[start - 4 + i] = (uint8_t)((out->length - start) >> 8 * i);
}

bool ss_pickle_recall(ss_pickle *pickle, uint64_t key)
{
    const uint64_t *memo = ss_map_get(&pickle->memos, key);
    if (memo)
        put_little_endian(pickle->out, *memo < UINT8_MAX ? BINGET : LONG_BINGET, *memo, *memo < UINT8_MAX ? 1 : 4);
    return memo;
}

void ss_pickle_remember(ss_pickle *pickle, uint64_t key)
{
    pickle->out->failed |= !ss_map_set(&pickle->memos, key, pickle->memos.count);
    ss_put_byte(pickle->out, MEMOIZE);
}
