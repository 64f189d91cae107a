/* put.h - appending text to a buffer, for loops that run once per event and cannot afford printf. */
#ifndef SS_BASE_PUT_H
#define SS_BASE_PUT_H

#include "base/buffer.h"

#include <string.h>

static inline void ss_put(ss_buffer *out, const void *bytes, size_t size)
{
    if (SS_LIKELY(size && size < out->capacity - out->length)) {
        memcpy(out->bytes + out->length, bytes, size);
        out->length += size;
    } else {
        ss_buffer_append(out, bytes, size);
    }
}

static inline void ss_put_text(ss_buffer *out, const char *text)
{
    ss_put(out, text, strlen(text));
}

static inline void ss_put_byte(ss_buffer *out, uint8_t byte)
{
    ss_put(out, &byte, 1);
}

void ss_put_unsigned(ss_buffer *out, uint64_t value);
void ss_put_int(ss_buffer *out, int64_t value);
/* Nanoseconds, written exactly as microseconds. */
void ss_put_micros(ss_buffer *out, int64_t nanoseconds);
/* 0x and sixteen digits. */
void ss_put_address(ss_buffer *out, uint64_t address);

/* The text, then the number. */
static inline void ss_put_after(ss_buffer *out, const char *text, int64_t value)
{
    ss_put_text(out, text);
    ss_put_int(out, value);
}

#endif
