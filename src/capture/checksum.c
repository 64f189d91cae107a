#include "capture/checksum.h"

#include "base/error.h"

#include <zlib.h>

#ifdef __x86_64__
#include <immintrin.h>

enum { BLOCK = sizeof(__m128i), LANES = 4, ROW = LANES * BLOCK };

#define MULTIPLIES __attribute__((target("pclmul")))

static inline MULTIPLIES __m128i fold_into(__m128i next, __m128i sum, __m128i shift)
{
    __m128i shifted = _mm_xor_si128(_mm_clmulepi64_si128(sum, shift, 0x00), _mm_clmulepi64_si128(sum, shift, 0x11));
    return _mm_xor_si128(shifted, next);
}

static inline __m128i block_at(const uint8_t *bytes, size_t index)
{
    return _mm_loadu_si128((const void *)(bytes + index * BLOCK));
}

/* Folds each block into the next, which keeps the remainder, and leaves the last one and the odd bytes to zlib. */
static SS_HOT MULTIPLIES uint32_t fold(const uint8_t *bytes, size_t length)
{
    const __m128i by_block = _mm_set_epi64x(0x0ccaa009e, 0x1751997d0); /* x^96 and x^160 modulo the polynomial */
    const __m128i by_row = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);   /* x^480 and x^544 */
    __m128i sum = _mm_xor_si128(block_at(bytes, 0), _mm_cvtsi32_si128(-1));
    size_t done = BLOCK;
    if (length >= ROW) { /* so that no multiplication waits for the one before */
        __m128i lanes[LANES] = {sum, block_at(bytes, 1), block_at(bytes, 2), block_at(bytes, 3)};
        for (done = ROW; done + ROW <= length; done += ROW)
#pragma GCC unroll 4
            for (size_t i = 0; i < LANES; i++)
                lanes[i] = fold_into(block_at(bytes + done, i), lanes[i], by_row);
        sum = lanes[0];
        for (size_t i = 1; i < LANES; i++)
            sum = fold_into(lanes[i], sum, by_block);
    }
    for (; done + BLOCK <= length; done += BLOCK)
        sum = fold_into(block_at(bytes + done, 0), sum, by_block);
    return (uint32_t)crc32_z(crc32_z(UINT32_MAX, (const uint8_t *)&sum, BLOCK), bytes + done, length - done);
}
#endif

SS_HOT uint32_t ss_checksum(const uint8_t *bytes, size_t length)
{
#ifdef __x86_64__
    if (length >= BLOCK && __builtin_cpu_supports("pclmul"))
        return fold(bytes, length);
#endif
    return (uint32_t)crc32_z(0, bytes, length);
}
