/* clock.h - nanoseconds since the recording began, from the processor's counter where that can be trusted.
 *
 * The counter is converted when it is read, and its rate is steered towards CLOCK_MONOTONIC. So a capture holds only
 * nanoseconds, and a reader needs no calibration data that a lost segment could take with it. Any thread may read the
 * clock. */
#ifndef SS_RECORD_OS_CLOCK_H
#define SS_RECORD_OS_CLOCK_H

#include "base/error.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* time = base_time + (ticks - base_ticks) * rate / 2^32 */
typedef struct ss_clock_line {
    _Atomic uint64_t base_ticks;
    _Atomic int64_t base_time, rate;
} ss_clock_line;

typedef struct ss_clock {
    _Atomic(ss_clock_line *) line; /* NULL when the system's clock is used */
    ss_clock_line lines[4];        /* used in turn, so that no thread reads one that is being written */
    unsigned turn;
    uint64_t first_ticks;
    int64_t first_time, calibrated;
    int64_t monotonic_origin, epoch_origin;
} ss_clock;

void ss_clock_start(ss_clock *clock);
/* Only one thread may call this. The drain thread does, about four times a second. */
void ss_clock_calibrate(ss_clock *clock);
int64_t ss_clock_system_now(const ss_clock *clock);

static inline uint64_t ss_clock_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return 0;
#endif
}

static inline int64_t ss_clock_line_at(const ss_clock_line *line, uint64_t ticks)
{
    int64_t elapsed = (int64_t)(ticks - atomic_load_explicit(&line->base_ticks, memory_order_relaxed));
    __extension__ __int128 scaled = (__int128)elapsed * atomic_load_explicit(&line->rate, memory_order_relaxed);
    return atomic_load_explicit(&line->base_time, memory_order_relaxed) + (int64_t)(scaled >> 32);
}

static inline int64_t ss_clock_now(const ss_clock *clock)
{
    const ss_clock_line *line = atomic_load_explicit(&clock->line, memory_order_acquire);
    return SS_LIKELY(line) ? ss_clock_line_at(line, ss_clock_ticks()) : ss_clock_system_now(clock);
}

#endif
