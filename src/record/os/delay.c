#include "record/os/delay.h"

#include "base/vec.h"
#include "record/os/usage.h"

#include <errno.h>
#include <sys/resource.h>
#include <time.h>

enum { SHORT_SLICE_NS = 5000000, LONGEST_UNMEASURED_NS = 250000000 };

/* The second figure of schedstat is the time spent in the run queue. */
static int64_t read_queued(void)
{
    char text[96];
    const char *space = ss_read_proc_text("/proc/thread-self/schedstat", text, sizeof text) ? strchr(text, ' ') : NULL;
    return space ? strtoll(space, NULL, 10) : -1;
}

static SS_RARE int64_t measure(ss_delay_meter *meter, int64_t now)
{
    struct rusage usage;
    struct timespec cpu;
    if (meter->unavailable || getrusage(RUSAGE_THREAD, &usage) != 0 ||
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu) != 0)
        return -1;
    ss_delay_meter before = *meter;
    bool continues = before.started && pthread_equal(before.thread, pthread_self());
    bool slept = usage.ru_nvcsw != before.sleeps;
    /* Reading schedstat costs ten times as much. It only changes when the thread has left its core. */
    int64_t queued = !continues || slept || usage.ru_nivcsw != before.preemptions ? read_queued() : before.queued;
    *meter = (ss_delay_meter){.usual = {before.usual[0], before.usual[1]},
                              .thread = pthread_self(),
                              .started = queued >= 0,
                              .unavailable = queued < 0 && errno != EMFILE && errno != ENFILE && !before.time,
                              .time = now,
                              .cpu_time = cpu.tv_sec * INT64_C(1000000000) + cpu.tv_nsec,
                              .queued = queued,
                              .sleeps = usage.ru_nvcsw,
                              .preemptions = usage.ru_nivcsw};
    if (queued < 0 || !continues)
        return queued < 0 ? -1 : 0;
    /* If the thread never slept, all the time that it did not run is delay. That includes time taken by a
     * hypervisor. */
    int64_t delay = slept ? queued - before.queued : (now - before.time) - (meter->cpu_time - before.cpu_time);
    return SS_MAX(delay, 0);
}

SS_HOT int64_t ss_delay_take(ss_delay_meter *meter, const ss_slice *slice)
{
    int64_t length = slice->end - slice->begin;
    int64_t *usual = &meter->usual[(slice->flags & SS_SLICE_UPDATE) != 0];
    /* Measuring costs about 1% of a short slice. A slice that took its usual time cannot have been delayed. */
    bool as_usual = length < SHORT_SLICE_NS && length <= *usual + *usual / 4;
    *usual = *usual ? SS_MIN(length, *usual + *usual / 32) : length;
    if (as_usual && meter->started && slice->end - meter->time < LONGEST_UNMEASURED_NS)
        return 0;
    int64_t delay = measure(meter, slice->end);
    return SS_MIN(delay, length);
}
