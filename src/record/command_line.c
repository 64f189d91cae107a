#include "record/command_line.h"

#include "base/file.h"

void ss_define_command_line(ss_session *session)
{
    ss_buffer command = {0};
    ss_file_read("/proc/self/cmdline", 4096, &command, NULL);
    for (size_t i = 0; i + 1 < command.length; i++)
        if (!command.bytes[i])
            command.bytes[i] = ' ';
    ss_define_property(session, "command", ss_buffer_text(&command));
    ss_buffer_release(&command);
}
