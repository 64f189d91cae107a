/* protobuf.h - the wire format of protocol buffers, as far as a writer needs it. */
#ifndef SS_EXPORT_PROTOBUF_H
#define SS_EXPORT_PROTOBUF_H

#include "base/put.h"
#include "base/varint.h"

enum { SS_PROTO_VARINT = 0, SS_PROTO_FIXED64 = 1, SS_PROTO_COUNTED = 2 };

static inline void ss_proto_field(ss_buffer *out, unsigned field, unsigned type, uint64_t value)
{
    if (out->capacity - out->length <= 2 * SS_VARINT_MAX && !ss_buffer_reserve(out, 2 * SS_VARINT_MAX))
        return;
    out->length =
        (size_t)(ss_put_varint(ss_put_varint(out->bytes + out->length, field << 3 | type), value) - out->bytes);
}

static inline void ss_proto_number(ss_buffer *out, unsigned field, uint64_t value)
{
    ss_proto_field(out, field, SS_PROTO_VARINT, value);
}

static inline void ss_proto_fixed(ss_buffer *out, unsigned field, uint64_t value)
{
    ss_buffer_varint(out, field << 3 | SS_PROTO_FIXED64);
    for (unsigned shift = 0; shift < 64; shift += 8)
        ss_put_byte(out, (uint8_t)(value >> shift));
}

/* Opens a message or a string, whose length ss_proto_close() fills in. */
static inline size_t ss_proto_open(ss_buffer *out, unsigned field)
{
    ss_proto_field(out, field, SS_PROTO_COUNTED, 0);
    return out->length;
}

static inline void ss_proto_close(ss_buffer *out, size_t opened)
{
    size_t length = out->length - opened;
    uint8_t prefix[SS_VARINT_MAX];
    size_t extra = (size_t)(ss_put_varint(prefix, length) - prefix) - 1;
    if (out->failed || (extra && !ss_buffer_reserve(out, extra)))
        return;
    if (extra)
        memmove(out->bytes + opened + extra, out->bytes + opened, length);
    ss_put_varint(out->bytes + opened - 1, length);
    out->length += extra;
}

#endif
