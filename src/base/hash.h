/* hash.h - fast hashes for in-memory tables. Never stored in a file. */
#ifndef SS_BASE_HASH_H
#define SS_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t ss_hash_pair(uint64_t a, uint64_t b)
{
    __extension__ unsigned __int128 product = (unsigned __int128)(a ^ 0x9e3779b97f4a7c15U) * (b ^ 0xd6e8feb86659fd93U);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* For a sequence, with the least delay for each value. Only the high bits are well mixed. */
static inline uint64_t ss_hash_extend(uint64_t hash, uint64_t value)
{
    return (hash + value) * 0x9e3779b97f4a7c15U;
}

static inline uint64_t ss_hash_load(const unsigned char *at, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, at, size);
    return word;
}

/* The last loads overlap the ones before, which saves a loop over single bytes. */
static inline uint64_t ss_hash_bytes(const void *bytes, size_t length)
{
    const unsigned char *at = (const unsigned char *)bytes;
    if (length < 4)
        return ss_hash_pair(length,
                            length ? (uint64_t)at[0] << 16 | (uint64_t)at[length / 2] << 8 | at[length - 1] : 0);
    if (length < 8)
        return ss_hash_pair(length, ss_hash_load(at, 4) << 32 | ss_hash_load(at + length - 4, 4));
    uint64_t hash = length * 0x9e3779b97f4a7c15U;
    for (size_t i = 0; i + 16 < length; i += 16)
        hash = ss_hash_pair(hash ^ ss_hash_load(at + i, 8), ss_hash_load(at + i + 8, 8));
    return ss_hash_pair(hash ^ ss_hash_load(at + (length > 16 ? length - 16 : 0), 8), ss_hash_load(at + length - 8, 8));
}

#endif
