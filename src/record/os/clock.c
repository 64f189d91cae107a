#include "record/os/clock.h"

#include "base/file.h"
#include "base/system_time.h"

enum {
    FIRST_MEASUREMENT = 200000, /* long enough for a rate that is right to a few parts in ten thousand */
    SHORTEST_INTERVAL = 50000000,
    LARGEST_ERROR = 2000000, /* past this the counter has jumped, as after a suspend or a migration */
    STEERING_TIME = 2000000000
};

int64_t ss_clock_system_now(const ss_clock *clock)
{
    return ss_system_time(CLOCK_MONOTONIC) - clock->monotonic_origin;
}

/* The kernel drops the counter from this list when it finds that it drifts or differs between cores. */
static bool counter_is_trusted(void)
{
    ss_buffer sources = {0};
    ss_file_read("/sys/devices/system/clocksource/clocksource0/available_clocksource", 256, &sources, NULL);
    const char *names = ss_buffer_text(&sources);
    bool listed = strstr(names, "arch_sys_counter") || strncmp(names, "tsc ", 4) == 0 || strstr(names, " tsc ");
    ss_buffer_release(&sources);
    return listed && ss_clock_ticks();
}

/* Reads the counter and the system's clock together. It tries five times, and keeps the fastest try. */
static int64_t read_both(const ss_clock *clock, uint64_t *ticks)
{
    uint64_t narrowest = UINT64_MAX;
    int64_t time = 0;
    *ticks = 0;
    for (int attempt = 0; attempt < 5; attempt++) {
        uint64_t before = ss_clock_ticks();
        int64_t now = ss_clock_system_now(clock);
        uint64_t width = ss_clock_ticks() - before;
        if (width < narrowest) {
            narrowest = width;
            time = now;
            *ticks = before + width / 2;
        }
    }
    return time;
}

static void publish(ss_clock *clock, uint64_t ticks, int64_t time, double rate)
{
    ss_clock_line *line = &clock->lines[clock->turn++ % SS_COUNT(clock->lines)];
    atomic_store(&line->base_ticks, ticks);
    atomic_store(&line->base_time, time);
    atomic_store(&line->rate, (int64_t)rate);
    atomic_store(&clock->line, line);
}

static double measured_rate(const ss_clock *clock, uint64_t ticks, int64_t time)
{
    return (double)(time - clock->first_time) * 0x1p32 / (double)(ticks - clock->first_ticks);
}

void ss_clock_start(ss_clock *clock)
{
    clock->monotonic_origin = ss_system_time(CLOCK_MONOTONIC);
    clock->epoch_origin = ss_system_time(CLOCK_REALTIME);
    if (!counter_is_trusted())
        return;
    clock->first_time = read_both(clock, &clock->first_ticks);
    uint64_t ticks;
    do
        clock->calibrated = read_both(clock, &ticks);
    while (clock->calibrated < clock->first_time + FIRST_MEASUREMENT);
    if (ticks > clock->first_ticks)
        publish(clock, ticks, clock->calibrated, measured_rate(clock, ticks, clock->calibrated));
}

void ss_clock_calibrate(ss_clock *clock)
{
    const ss_clock_line *line = atomic_load(&clock->line);
    if (!line || ss_clock_system_now(clock) < clock->calibrated + SHORTEST_INTERVAL)
        return;
    uint64_t ticks;
    int64_t time = clock->calibrated = read_both(clock, &ticks);
    int64_t shown = ss_clock_line_at(line, ticks);
    if (llabs(time - shown) > LARGEST_ERROR) {
        clock->first_ticks = ticks;
        clock->first_time = time;
        publish(clock, ticks, time, (double)atomic_load(&line->rate));
        return;
    }
    /* Change the rate instead of jumping, since a jump would distort the durations that span it. */
    publish(clock, ticks, shown, measured_rate(clock, ticks, time) * (1 + (double)(time - shown) / STEERING_TIME));
}
