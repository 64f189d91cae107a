#include "record/command_line.h"

#include "base/file.h"
#include "base/secrets.h"

/* More is read than is kept, since only what follows a secret may show that it is one, as the @ in a URL does. */
enum { MOST_KEPT = 4096, MOST_READ = 4 * MOST_KEPT };

void ss_define_command_line(ss_session *session)
{
    ss_buffer arguments = {0};
    ss_buffer command = {0};
    ss_file_read("/proc/self/cmdline", MOST_READ, &arguments, NULL);
    const char *text = ss_buffer_text(&arguments);
    ss_hide_secrets_in_arguments(text, arguments.failed ? 0 : arguments.length, &command);
    command.length = SS_MIN(command.length, (size_t)MOST_KEPT);
    for (size_t i = 0; i + 1 < command.length; i++)
        if (!command.bytes[i])
            command.bytes[i] = ' ';
    ss_define_property(session, "command", ss_buffer_text(&command));
    ss_buffer_release(&arguments);
    ss_buffer_release(&command);
}
