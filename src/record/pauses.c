#include "record/pauses.h"

#include "record/writer.h"

enum { FIRST_ALLOWANCE_NS = 250000000, PARTS_OF_RUN = 100 };

int64_t ss_pauses_left(const ss_session *session)
{
    return FIRST_ALLOWANCE_NS + ss_clock_now(&session->clock) / PARTS_OF_RUN - atomic_load(&session->paused);
}

int64_t ss_pause_budget(void)
{
    ss_writer *writer = ss_writer_visit();
    if (!writer)
        return 0;
    int64_t left = ss_pauses_left(writer->session);
    ss_writer_leave(writer);
    return left;
}

void ss_spend_on_pause(int64_t time)
{
    ss_writer *writer = ss_writer_visit();
    if (!writer)
        return;
    atomic_fetch_add(&writer->session->paused, time);
    ss_writer_leave(writer);
}
