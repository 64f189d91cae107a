#include "record/events/samples.h"

void ss_write_sample(ss_writer *writer, uint32_t thread, uint32_t stack, ss_sample_kind kind)
{
    /* No lock: the training thread must never wait for this one. */
    atomic_fetch_add_explicit(&writer->recording->steps.samples, UINT64_C(1) << kind * SS_SAMPLE_BITS,
                              memory_order_relaxed);
    if (!ss_make_room(writer, SS_EVENT_ROOM))
        return;
    ss_encoder encoder = ss_open_event(&writer->position, SS_OP_SAMPLE, ss_clock_now(&writer->recording->clock));
    ss_put(&encoder, thread);
    ss_put(&encoder, stack);
    ss_commit_event(&writer->position, encoder);
}
