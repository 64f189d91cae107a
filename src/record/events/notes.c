#include "record/events/notes.h"

#include "record/thread/writer.h"

void ss_record_note(const char *topic, const char *text, uint32_t stack, int64_t value)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return;
    ss_recording *recording = writer->recording;
    pthread_mutex_lock(&recording->steps.lock);
    ss_flush_backlog(recording);
    ss_step_log_note(&recording->steps, ss_clock_now(&recording->clock), topic, text, stack, value);
    pthread_mutex_unlock(&recording->steps.lock);
    ss_writer_leave(writer);
}

void ss_record_property(const char *key, const char *value)
{
    ss_writer *writer = ss_writer_enter();
    if (!writer)
        return;
    ss_define_property(&writer->recording->definitions, key, value);
    ss_writer_leave(writer);
}
