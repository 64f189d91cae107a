#include "base/buffer.h"

#include "base/varint.h"
#include "base/vec.h"

#include <stdarg.h>
#include <stdio.h>

SS_HOT uint8_t *ss_buffer_reserve(ss_buffer *buffer, size_t size)
{
    if (size > SIZE_MAX / 2)
        buffer->failed = true;
    if (!buffer->failed && buffer->length + size >= buffer->capacity)
        buffer->failed = !ss_vec_grow_(&buffer->bytes, &buffer->capacity, buffer->length + size + 1, 1);
    return buffer->failed ? NULL : buffer->bytes + buffer->length;
}

void ss_buffer_append(ss_buffer *buffer, const void *bytes, size_t size)
{
    uint8_t *room = ss_buffer_reserve(buffer, size);
    if (room && size) {
        memcpy(room, bytes, size);
        buffer->length += size;
    }
}

void ss_buffer_append_string(ss_buffer *buffer, const char *text)
{
    ss_buffer_append(buffer, text, strlen(text));
}

void ss_buffer_printf(ss_buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    uint8_t *room = ss_buffer_reserve(buffer, length < 0 ? SIZE_MAX : (size_t)length + 1);
    if (!room)
        return;
    va_start(args, format);
    vsnprintf((char *)room, (size_t)length + 1, format, args);
    va_end(args);
    buffer->length += (size_t)length;
}

SS_HOT void ss_buffer_varint(ss_buffer *buffer, uint64_t value)
{
    uint8_t *room = ss_buffer_reserve(buffer, SS_VARINT_MAX);
    if (room)
        buffer->length += (size_t)(ss_put_varint(room, value) - room);
}

void ss_buffer_signed(ss_buffer *buffer, int64_t value)
{
    ss_buffer_varint(buffer, ss_zigzag(value));
}

void ss_buffer_counted(ss_buffer *buffer, const void *bytes, size_t size)
{
    ss_buffer_varint(buffer, size);
    ss_buffer_append(buffer, bytes, size);
}

const char *ss_buffer_text(ss_buffer *buffer)
{
    uint8_t *end = ss_buffer_reserve(buffer, 1);
    if (!end)
        return "";
    *end = '\0';
    return (const char *)buffer->bytes;
}

void ss_buffer_release(ss_buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (ss_buffer){0};
}
