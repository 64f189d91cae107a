#include "present/text.h"

#include "base/utf8.h"

#include <stdarg.h>
#include <stdlib.h>

void ss_print_line(FILE *out, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        return;
    ss_buffer line = {0};
    ss_utf8_append_printable(&line, text, (size_t)length);
    fprintf(out, "%s\n", ss_buffer_text(&line));
    ss_buffer_release(&line);
    free(text);
}

void ss_print_buffer(FILE *out, const char *label, ss_buffer *text)
{
    ss_print_line(out, "%s%s", label, ss_buffer_text(text));
    ss_buffer_release(text);
}
