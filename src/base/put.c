#include "base/put.h"

enum { MAX_DIGITS = 20 };

void ss_put_unsigned(ss_buffer *out, uint64_t value)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324252627282930313233"
                                "34353637383940414243444546474849505152535455565758596061626364656667"
                                "6869707172737475767778798081828384858687888990919293949596979899";
    char digits[2 * MAX_DIGITS] = {0};
    char *at = digits + MAX_DIGITS;
    for (; value >= 10; value /= 100)
        memcpy(at -= 2, pairs + 2 * (value % 100), 2);
    if (value || at == digits + MAX_DIGITS)
        *--at = (char)('0' + value);
    if (out->capacity - out->length <= MAX_DIGITS && !ss_buffer_reserve(out, MAX_DIGITS))
        return;
    memcpy(out->bytes + out->length, at, MAX_DIGITS); /* a fixed size needs no call */
    out->length += (size_t)(digits + MAX_DIGITS - at);
}

static uint64_t put_sign(ss_buffer *out, int64_t value)
{
    if (value >= 0)
        return (uint64_t)value;
    ss_put_byte(out, '-');
    return 0 - (uint64_t)value;
}

void ss_put_int(ss_buffer *out, int64_t value)
{
    ss_put_unsigned(out, put_sign(out, value));
}

void ss_put_micros(ss_buffer *out, int64_t nanoseconds)
{
    uint64_t size = put_sign(out, nanoseconds);
    unsigned rest = size % 1000;
    char decimals[] = {'.', (char)('0' + rest / 100), (char)('0' + rest / 10 % 10), (char)('0' + rest % 10)};
    ss_put_unsigned(out, size / 1000);
    ss_put(out, decimals, sizeof decimals);
}

void ss_put_address(ss_buffer *out, uint64_t address)
{
    char text[18] = {'0', 'x'};
    for (size_t i = sizeof text; i-- > 2; address >>= 4)
        text[i] = "0123456789abcdef"[address & 15];
    ss_put(out, text, sizeof text);
}
