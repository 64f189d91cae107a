#include "present/terminal.h"

#include "base/utf8.h"
#include "base/vec.h"

#include <locale.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

enum { USUAL_COLUMNS = 80 };

/* NULL when it is unset or empty. */
static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

size_t ss_terminal_columns(FILE *out)
{
    struct winsize size;
    if (ioctl(fileno(out), TIOCGWINSZ, &size) != 0)
        return SIZE_MAX;
    const char *stated = setting("COLUMNS");
    long columns = size.ws_col || !stated ? size.ws_col : strtol(stated, NULL, 10);
    return columns > 0 ? (size_t)columns : USUAL_COLUMNS;
}

bool ss_terminal_is_smart(FILE *out)
{
    const char *kind = setting("TERM");
    return isatty(fileno(out)) && kind && strcmp(kind, "dumb") != 0;
}

const char *ss_terminal_style(FILE *out, ss_style style)
{
    static const char *const sequences[] = {[SS_STYLE_PLAIN] = "\033[0m",
                                            [SS_STYLE_BOLD] = "\033[1m",
                                            [SS_STYLE_RED] = "\033[1;31m",
                                            [SS_STYLE_YELLOW] = "\033[1;33m"};
    return !setting("NO_COLOR") && ss_terminal_is_smart(out) ? sequences[style] : "";
}

bool ss_terminal_has_unicode(void)
{
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < SS_COUNT(names); i++) {
        const char *locale = setting(names[i]);
        if (locale)
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

/* Used only to measure names, which are always UTF-8. Setting the process's locale would change how numbers print. */
static locale_t unicode_locale;

static void load_unicode_locale(void)
{
    unicode_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    if (!unicode_locale)
        unicode_locale = newlocale(LC_CTYPE_MASK, "", NULL);
}

/* Returns its length in bytes. */
static size_t measure_character(const char *text, size_t left, size_t *width)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint32_t code_point;
    size_t length = ss_utf8_decode(text, left, &code_point);
    *width = 1;
    if (length <= 1)
        return 1;
    pthread_once(&once, load_unicode_locale);
    locale_t previous = uselocale(unicode_locale);
    int columns = wcwidth((wchar_t)code_point);
    uselocale(previous);
    *width = columns < 0 ? 1 : (size_t)columns;
    return length;
}

size_t ss_text_width(const char *text, size_t length)
{
    size_t total = 0;
    for (size_t at = 0, width; at < length; total += width)
        at += measure_character(text + at, length - at, &width);
    return total;
}

size_t ss_text_prefix(const char *text, size_t length, size_t width)
{
    size_t at = 0;
    while (at < length) {
        size_t taken;
        size_t bytes = measure_character(text + at, length - at, &taken);
        if (taken > width)
            break;
        width -= taken;
        at += bytes;
    }
    return at;
}

void ss_text_shorten(ss_buffer *out, const char *text, size_t length, size_t width)
{
    size_t whole = ss_text_width(text, length);
    if (whole <= width) {
        ss_buffer_append(out, text, length);
        return;
    }
    const char *gap = ss_terminal_has_unicode() ? "\u2026" : "...";
    size_t room = width - SS_MIN(width, ss_text_width(gap, strlen(gap)));
    size_t tail = ss_text_prefix(text, length, whole - (room - room / 3));
    if (ss_text_width(text + tail, length - tail) > room - room / 3) /* the cut fell inside a wide character */
        tail = ss_text_prefix(text, length, whole - (room - room / 3) + 1);
    ss_buffer_append(out, text, ss_text_prefix(text, length, room / 3));
    ss_buffer_append_string(out, gap);
    ss_buffer_append(out, text + tail, length - tail);
}
