#include "record/events/pauses.h"

#include "record/thread/writer.h"

int64_t ss_pause_budget(void)
{
    ss_writer *writer = ss_writer_visit();
    if (!writer)
        return 0;
    int64_t left = ss_step_log_pause_budget(&writer->recording->steps, ss_clock_now(&writer->recording->clock));
    ss_writer_leave(writer);
    return left;
}

void ss_spend_on_pause(int64_t time)
{
    ss_writer *writer = ss_writer_visit();
    if (!writer)
        return;
    atomic_fetch_add(&writer->recording->steps.paused, time);
    ss_writer_leave(writer);
}
