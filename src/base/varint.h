/* varint.h - LEB128 integers, and a bounds-checked scanner over bytes that may be damaged. */
#ifndef SS_BASE_VARINT_H
#define SS_BASE_VARINT_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SS_VARINT_MAX = 10 };

static inline uint64_t ss_zigzag(int64_t value)
{
    return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

static inline int64_t ss_unzigzag(uint64_t value)
{
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}

/* Returns the position after the value. */
static inline uint8_t *ss_put_varint(uint8_t *at, uint64_t value)
{
    while (value >= 0x80) {
        *at++ = (uint8_t)(value | 0x80);
        value >>= 7;
    }
    *at++ = (uint8_t)value;
    return at;
}

/* Reading past the end gives zeros and sets `failed`, so a caller checks once per record. */
typedef struct ss_scanner {
    const uint8_t *at, *end;
    bool failed;
} ss_scanner;

static inline ss_scanner ss_scanner_over(const void *bytes, size_t length)
{
    const uint8_t *at = (const uint8_t *)bytes;
    ss_scanner scanner = {at, length ? at + length : at, false};
    return scanner;
}

static inline size_t ss_scan_left(const ss_scanner *scanner)
{
    return (size_t)(scanner->end - scanner->at);
}

static inline uint64_t ss_scan_varint(ss_scanner *scanner)
{
    if (SS_LIKELY(scanner->at < scanner->end && *scanner->at < 0x80))
        return *scanner->at++;
    if (SS_LIKELY(ss_scan_left(scanner) >= 2 && scanner->at[1] < 0x80)) {
        scanner->at += 2;
        return (scanner->at[-2] & 0x7fU) | (uint64_t)scanner->at[-1] << 7;
    }
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && scanner->at < scanner->end; shift += 7) {
        uint8_t byte = *scanner->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    scanner->failed = true;
    return 0;
}

static inline int64_t ss_scan_signed(ss_scanner *scanner)
{
    return ss_unzigzag(ss_scan_varint(scanner));
}

/* The next `length` bytes as a scanner of their own; an empty one on failure. */
static inline ss_scanner ss_scan_bytes(ss_scanner *scanner, uint64_t length)
{
    if (length > ss_scan_left(scanner)) {
        scanner->failed = true;
        length = 0;
    }
    ss_scanner part = ss_scanner_over(scanner->at, (size_t)length);
    scanner->at = part.end;
    return part;
}

static inline ss_scanner ss_scan_counted(ss_scanner *scanner)
{
    return ss_scan_bytes(scanner, ss_scan_varint(scanner));
}

#endif
