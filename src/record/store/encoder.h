/* encoder.h - writes one event into a chunk: ss_open_event(), ss_put() for each field, then ss_commit_event().
 *
 * The caller makes room first. PyTorch empties the processor's first-level caches between two events, so an event's
 * cost depends on how many cache lines of code and data it touches. That is why this code is short and inline. */
#ifndef SS_RECORD_STORE_ENCODER_H
#define SS_RECORD_STORE_ENCODER_H

#include "base/varint.h"
#include "base/vec.h"
#include "capture/format.h"

enum { SS_EVENT_ROOM = 128 }; /* enough for any event, not counting its text and arguments */

/* Where a thread's next event goes. */
typedef struct ss_write_position {
    ss_chunk *chunk;
    uint8_t *pattern; /* the next byte */
    uint8_t *noise;   /* the latest word */
    /* Events store differences from these. The id and the address start at 0 in each chunk. */
    int64_t time;
    uint64_t block_id, address;
} ss_write_position;

/* 0 or less while the thread's events are being discarded. */
static inline ptrdiff_t ss_write_position_room(const ss_write_position *position)
{
    return (ptrdiff_t)((uintptr_t)position->noise - (uintptr_t)position->pattern);
}

/* A local copy of a write position's two pointers, which the compiler can keep in registers. */
typedef struct ss_encoder {
    uint8_t *pattern, *noise;
} ss_encoder;

uint8_t *ss_put_long_varint(uint8_t *at, uint64_t value);
/* `at` is the latest word of noise, and so is the result. */
uint8_t *ss_put_long_noise(uint8_t *at, uint64_t value);

/* Writes one byte or two without branching on which, since the processor predicts that badly. */
static inline void ss_put(ss_encoder *encoder, uint64_t value)
{
    if (SS_UNLIKELY(value >= 1 << 14)) {
        encoder->pattern = ss_put_long_varint(encoder->pattern, value);
        return;
    }
    uint64_t takes_two = (value + 0x3f80) >> 14; /* 1 from 128 up */
    uint16_t bytes = (uint16_t)(value + (value & 0x3f80) + (takes_two << 7));
    memcpy(encoder->pattern, &bytes, sizeof bytes);
    encoder->pattern += 1 + takes_two;
}

/* For a value that is nearly always below 128. */
static inline void ss_put_small(ss_encoder *encoder, uint64_t value)
{
    if (SS_LIKELY(value < 0x80))
        *encoder->pattern++ = (uint8_t)value;
    else
        encoder->pattern = ss_put_long_varint(encoder->pattern, value);
}

static inline void ss_put_signed(ss_encoder *encoder, int64_t value)
{
    ss_put(encoder, ss_zigzag(value));
}

static inline void ss_put_noise(ss_encoder *encoder, uint64_t value)
{
    uint16_t word = (uint16_t)value;
    if (SS_LIKELY(value < SS_NOISE_DOUBLE))
        memcpy(encoder->noise -= sizeof word, &word, sizeof word);
    else
        encoder->noise = ss_put_long_noise(encoder->noise, value);
}

/* Allocators align to 64 bytes and reuse a small area, so most addresses fit one word. An even value is twice the
 * distance from the previous address, in units of 64 bytes. An odd value holds a whole address. */
static inline void ss_put_address(ss_encoder *encoder, ss_write_position *position, uint64_t address)
{
    int64_t distance = (int64_t)(address - position->address);
    position->address = address;
    ss_put_noise(encoder, distance & 63 ? address << 1 | 1 : ss_zigzag(distance / 64) << 1);
}

static inline ss_encoder ss_open_event(ss_write_position *position, unsigned opcode, int64_t time)
{
    ss_encoder encoder = {position->pattern, position->noise};
    time = SS_MAX(time, position->time);
    ss_put_noise(&encoder, (uint64_t)(time - position->time));
    position->time = time;
    *encoder.pattern++ = (uint8_t)opcode;
    return encoder;
}

/* Readers do not see the event until the next commit. */
static inline void ss_close_event(ss_write_position *position, ss_encoder encoder)
{
    position->pattern = encoder.pattern;
    position->noise = encoder.noise;
}

static inline void ss_commit(const ss_write_position *position)
{
    ss_chunk *chunk = position->chunk;
    uint32_t pattern_bytes = (uint32_t)(position->pattern - chunk->bytes);
    uint32_t noise_bytes = (uint32_t)(chunk->bytes + sizeof chunk->bytes - position->noise);
    atomic_store_explicit(&chunk->commit, pattern_bytes | noise_bytes << 15, memory_order_release);
}

static inline void ss_commit_event(ss_write_position *position, ss_encoder encoder)
{
    ss_close_event(position, encoder);
    ss_commit(position);
}

#endif
