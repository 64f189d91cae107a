#include "capture/checksum.h"

#include "base/error.h"

#include <zlib.h>

#ifdef __x86_64__
#include <immintrin.h>

enum { BLOCK = sizeof(__m128i) };

/* Folds each block into the next, which keeps the remainder, and leaves the last one and the odd bytes to zlib. */
static SS_HOT __attribute__((target("pclmul"))) uint32_t fold(const uint8_t *bytes, size_t length)
{
    const __m128i shift = _mm_set_epi64x(0x0ccaa009e, 0x1751997d0); /* x^96 and x^160 modulo the polynomial */
    __m128i sum = _mm_xor_si128(_mm_loadu_si128((const void *)bytes), _mm_cvtsi32_si128(-1));
    for (bytes += BLOCK, length -= BLOCK; length >= BLOCK; bytes += BLOCK, length -= BLOCK) {
        __m128i shifted = _mm_xor_si128(_mm_clmulepi64_si128(sum, shift, 0x00), _mm_clmulepi64_si128(sum, shift, 0x11));
        sum = _mm_xor_si128(shifted, _mm_loadu_si128((const void *)bytes));
    }
    return (uint32_t)crc32_z(crc32_z(UINT32_MAX, (const uint8_t *)&sum, BLOCK), bytes, length);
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
