#include "present/parts.h"

#include <ctype.h>

static size_t without_last_word(const char *text, size_t length)
{
    while (length && (isalnum((unsigned char)text[length - 1]) || text[length - 1] == '_'))
        length--;
    return length;
}

/* Past the bracket that closes the one at `at`. */
static const char *skip_brackets(const char *at)
{
    char opens = *at;
    char closes = opens == '(' ? ')' : '}';
    for (int depth = 0; *at; at++)
        if (!(depth += (*at == opens) - (*at == closes)))
            return at + 1;
    return at;
}

ss_short_name ss_shorten_kernel_name(const char *name)
{
    static const char more[] = "...";
    ss_short_name out = {{0}};
    bool is_signature = ss_starts_with(name, "void ") || (ss_ends_with(name, ")") && !strstr(name, " ("));
    const char *at = ss_starts_with(name, "void ") ? name + strlen("void ") : name;
    size_t length = 0;
    while (*at && length < sizeof out.text - sizeof more) {
        if (is_signature && (*at == '(' || *at == '{')) {
            at = skip_brackets(at);
            at += ss_starts_with(at, " const") ? strlen(" const") : 0;
            at += ss_starts_with(at, "::") ? strlen("::") : 0;
            at += ss_starts_with(at, "operator()") ? strlen("operator()") : 0;
        } else if (is_signature && ss_starts_with(at, "::")) {
            length = without_last_word(out.text, length);
            at += 2;
        } else {
            out.text[length++] = *at++;
        }
    }
    while (length && (*at & 0xc0) == 0x80) /* never end inside a character */
        length--, at--;
    const char *tail = *at ? more : "";
    memcpy(out.text + length, tail, strlen(tail) + 1);
    return out;
}
