/* message.h - the text of a flaw or a remark, and the form of it that may be shared.
 *
 * That form is the format, which we wrote, with its figures. Any other text argument may be a file's name or an error
 * that quotes one, so it goes. */
#ifndef SS_MODEL_MESSAGE_H
#define SS_MODEL_MESSAGE_H

#include <stdarg.h>

#define SS_REDACTED "[redacted]"
/* Stands for %s in a format when the argument is one of our own constants, which may be shared too. */
#define SS_OWN_TEXT "%-s"

typedef struct ss_message {
    char text[512], redacted[512];
} ss_message;

void ss_message_format(ss_message *message, const char *format, va_list args) __attribute__((format(printf, 2, 0)));

#endif
