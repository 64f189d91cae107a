/* operator_names.h - one thread's cache from an operator's name to its id. The key is a hash of the text, since many
 * names are temporary strings. A zeroed cache is valid and empty. */
#ifndef SS_RECORD_THREAD_OPERATOR_NAMES_H
#define SS_RECORD_THREAD_OPERATOR_NAMES_H

#include "base/hash.h"
#include "record/store/definitions.h"

#if defined(__SSE2__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#include <emmintrin.h>
#define SS_READS_NAMES_WHOLE 1
#endif

typedef struct ss_operator_name {
    ss_name id : 30;
    bool is_native : 1;      /* no Python runs inside it, so all that it does has its stack */
    bool only_allocates : 1; /* the allocation gets the operator's time, which saves reading the clock */
} ss_operator_name;

enum { SS_RECENT_NAMES = 512 };

typedef struct ss_operator_names {
    struct {
        uint64_t hash;
        ss_operator_name name;
    } recent[SS_RECENT_NAMES];
    ss_map all;
} ss_operator_names;

void ss_operator_name_define(ss_operator_names *names, ss_definitions *definitions, const char *text, uint64_t hash);
void ss_operator_names_forget(ss_operator_names *names);

static inline uint64_t ss_operator_name_hash(const char *text)
{
#ifdef SS_READS_NAMES_WHOLE
    /* Most names are under 16 bytes. Reading past one's end is safe within its page, and saves a call to strlen. */
    enum { WIDTH = 16, PAGE = 4096 };
    static const uint8_t masks[2 * WIDTH] = {255, 255, 255, 255, 255, 255, 255, 255,
                                             255, 255, 255, 255, 255, 255, 255, 255};
    if (SS_LIKELY((uintptr_t)text % PAGE <= PAGE - WIDTH)) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)text);
        unsigned ends = (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128()));
        if (SS_LIKELY(ends)) {
            bytes = _mm_and_si128(bytes, _mm_loadu_si128((const __m128i *)(masks + WIDTH - __builtin_ctz(ends))));
            return ss_hash_pair((uint64_t)_mm_cvtsi128_si64(bytes),
                                (uint64_t)_mm_cvtsi128_si64(_mm_srli_si128(bytes, 8)));
        }
    }
#endif
    return ss_hash_bytes(text, strlen(text));
}

static inline ss_operator_name ss_operator_name_of(ss_operator_names *names, ss_definitions *definitions,
                                                   const char *text)
{
    uint64_t hash = ss_operator_name_hash(text);
    if (SS_UNLIKELY(names->recent[hash % SS_RECENT_NAMES].hash != hash))
        ss_operator_name_define(names, definitions, text, hash);
    return names->recent[hash % SS_RECENT_NAMES].name;
}

#endif
