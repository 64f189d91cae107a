#include "record/os/message.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void ss_say(const char *format, ...)
{
    /* Once standard error is closed, the job's next file takes its number. Python opens files with FD_CLOEXEC, which a
     * stream that was inherited or redirected with dup2() never has. */
    if (fcntl(STDERR_FILENO, F_GETFD) != 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    vdprintf(STDERR_FILENO, format, arguments);
    va_end(arguments);
}
