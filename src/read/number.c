#include "read/number.h"

#include "base/names.h"
#include "base/words.h"

#include <ctype.h>
#include <strings.h>

#define DIGITS "0123456789"

enum { MAX_DIGITS = 27, MAX_EXPONENT = 400 }; /* 27 digits times a 32-bit scale fit in 128 bits */

__extension__ typedef unsigned __int128 wide;

typedef struct decimal {
    wide digits;
    int count; /* of significant digits */
    long exponent;
} decimal;

/* The length of the thousands separator at `at`, or 0. */
static size_t separator_length(const char *at, char decimal_mark)
{
    static const char *const separators[] = {",", ".", " ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xa0"};
    for (size_t i = 0; *at != decimal_mark && i < SS_COUNT(separators); i++)
        if (ss_starts_with(at, separators[i]) && strspn(at + strlen(separators[i]), DIGITS) == 3)
            return strlen(separators[i]);
    return 0;
}

static const char *read_digits(const char *at, bool is_fraction, decimal *number)
{
    for (; ss_is_digit(*at); at++) {
        bool fits = number->count < MAX_DIGITS;
        if (fits)
            number->digits = number->digits * 10 + (unsigned)(*at - '0');
        number->count += fits && number->digits;
        number->exponent += !fits - is_fraction;
    }
    return at;
}

static bool scale_decimal(decimal number, uint32_t scale, int64_t *value)
{
    wide scaled = number.digits * scale;
    for (; scaled && number.exponent > 0 && scaled <= INT64_MAX; number.exponent--)
        scaled *= 10;
    for (; scaled && number.exponent < 0; number.exponent++)
        scaled = (scaled + (number.exponent == -1 ? 5 : 0)) / 10;
    *value = (int64_t)scaled;
    return scaled <= INT64_MAX;
}

static ss_number_kind parse_hexadecimal(const char *digits, int64_t *value)
{
    uint64_t parsed = 0;
    const char *at = digits;
    for (; isxdigit((unsigned char)*at) && !(parsed >> 60); at++)
        parsed = parsed << 4 | (uint64_t)((*at & 0xf) + (*at > '9' ? 9 : 0));
    if (*at || at == digits)
        return SS_NUMBER_BAD;
    *value = (int64_t)parsed;
    return SS_NUMBER_EXACT;
}

/* Most cells are only digits, few enough not to wrap. */
static bool parse_whole(const char *text, uint32_t scale, int64_t *value)
{
    enum { SAFE_DIGITS = 19 };
    uint64_t digits = 0;
    size_t count = 0;
    for (; ss_is_digit(text[count]); count++)
        digits = digits * 10 + (uint64_t)(text[count] - '0');
    int64_t scaled;
    if (text[count] || count > SAFE_DIGITS || __builtin_mul_overflow(digits, scale, &scaled))
        return false;
    *value = scaled;
    return true;
}

ss_number_kind ss_number_parse(const char *text, char decimal_mark, uint32_t scale, int64_t *value)
{
    if (!*text || (!ss_is_digit(*text) && (!strcasecmp(text, "N/A") || !strcasecmp(text, "NA"))))
        return SS_NUMBER_MISSING;
    if (scale == 1 && text[0] == '0' && (text[1] == 'x' || text[1] == 'X'))
        return parse_hexadecimal(text + 2, value);
    if (parse_whole(text, scale, value))
        return SS_NUMBER_EXACT;

    const char *first = text + (*text == '-' || *text == '+');
    decimal number = {0};
    const char *at = read_digits(first, false, &number);
    for (size_t skip; at > first && *at && (skip = separator_length(at, decimal_mark));)
        at = read_digits(at + skip, false, &number);
    if (at == first && !(*at == decimal_mark && ss_is_digit(at[1])))
        return SS_NUMBER_BAD;
    if (*at == decimal_mark)
        at = read_digits(at + 1, true, &number);
    if (*at == 'e' || *at == 'E') {
        char *end;
        long exponent = strtol(at + 1, &end, 10);
        if (end == at + 1)
            return SS_NUMBER_BAD;
        number.exponent += SS_MAX(SS_MIN(exponent, MAX_EXPONENT), -MAX_EXPONENT);
        at = end;
    }
    int64_t magnitude;
    if (*at || !scale_decimal(number, scale, &magnitude))
        return SS_NUMBER_BAD;
    *value = *text == '-' ? -magnitude : magnitude;
    return number.exponent > 0 && magnitude ? SS_NUMBER_ROUNDED : SS_NUMBER_EXACT;
}

char ss_number_decimal_mark(const char *text)
{
    text += *text == '-';
    size_t length = strspn(text, DIGITS "., '\xc2\xa0\xe2\x80\xaf");
    const char *first = strpbrk(text, ".,");
    if (!ss_is_digit(*text) || !first || first >= text + length)
        return 0;
    const char *last = text + length - 1;
    while (*last != '.' && *last != ',')
        last--;
    if (last != first && *last == *first)
        return *last == '.' ? ',' : '.';
    bool could_group = last == first && *text != '0' && first - text <= 3 && strspn(last + 1, DIGITS) == 3;
    return (char)(could_group && !last[4] ? 0 : *last);
}
