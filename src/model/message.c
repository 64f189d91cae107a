#include "model/message.h"

#include "base/error.h"
#include "base/words.h"

#include <stdio.h>
#include <string.h>

static void append(ss_message *message, const char *format, ...) SS_PRINTF(2);

static void append(ss_message *message, const char *format, ...)
{
    size_t used = strlen(message->redacted);
    va_list args;
    va_start(args, format);
    vsnprintf(message->redacted + used, sizeof message->redacted - used, format, args);
    va_end(args);
}

/* As base/units.h writes one: "1,024" or "1.50 MiB". A plural's ending passes too. */
static bool is_figure(const char *text)
{
    const char *at = text + strspn(text, "0123456789");
    if (at == text)
        return !*text || strcmp(text, "s") == 0;
    const char *unit = at + (*at == '.' ? 1 + strspn(at + 1, "0123456789") : 0);
    if (*unit == ' ')
        return ss_word_is_in((ss_word){unit + 1, strlen(unit + 1)}, "b kib mib gib tib pib ns us ms s");
    if (at - text > 3)
        return false;
    while (*at == ',' && strspn(at + 1, "0123456789") == 3)
        at += 4;
    return !*at;
}

/* `letters` follow the %, up to and including the conversion. False for one that is not known here. */
static bool append_argument(ss_message *message, ss_word letters, va_list *args)
{
    bool has_star = memchr(letters.text, '*', letters.length);
    bool is_long = memchr(letters.text, 'l', letters.length) || memchr(letters.text, 'z', letters.length);
    if (has_star)
        (void)va_arg(*args, int);
    switch (letters.text[letters.length - 1]) {
    case 's': {
        const char *text = va_arg(*args, const char *);
        bool stays = letters.length <= 2 && (letters.text[0] == '-' || is_figure(text));
        append(message, "%s", stays ? text : SS_REDACTED);
        return true;
    }
    case 'd':
        append(message, "%ld", is_long ? va_arg(*args, long) : (long)va_arg(*args, int));
        return true;
    case 'u':
        append(message, "%lu", is_long ? va_arg(*args, unsigned long) : (unsigned long)va_arg(*args, unsigned));
        return true;
    case '%':
        append(message, "%%");
        return true;
    default:
        append(message, SS_REDACTED);
        return false;
    }
}

void ss_message_format(ss_message *message, const char *format, va_list args)
{
    va_list rest;
    va_copy(rest, args);
    vsnprintf(message->text, sizeof message->text, format, args);
    message->redacted[0] = '\0';
    for (const char *at = format;;) {
        size_t constant = strcspn(at, "%");
        append(message, "%.*s", (int)constant, at);
        if (!at[constant])
            break;
        at += constant + 1;
        ss_word letters = {at, strspn(at, "-.*0123456789lz") + 1};
        if (!append_argument(message, letters, &rest))
            break;
        at += letters.length;
    }
    va_end(rest);
}
