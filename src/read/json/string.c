/* Strings, including those that a writer pasted into a template without escaping them.
 *
 * A string is treated as pasted only when the text after its first closing quote cannot be valid JSON. So valid JSON is
 * read normally, with one exception: a Windows path whose backslashes all happen to form legal escapes. */
#include "base/utf8.h"
#include "read/json/lexer.h"

#include <ctype.h>

enum {
    LOOKAHEAD = 1024,      /* for what follows a quote */
    MAX_PASTED = 16 << 10, /* how far past an impossible quote the real end is sought */
};

/* What a string may contain. Without these flags, unescaping and counting repairs are skipped. */
enum { HAS_ESCAPES = 1, HAS_CONTROL = 2 };

/* The first unescaped quote, as a distance from the opening one, with LOOKAHEAD bytes after it. 0 after stopping. */
static size_t find_strict_end(ss_lexer *lexer, unsigned *contents)
{
    *contents = 0;
    for (size_t length = 1;;) {
        length = (size_t)(ss_lex_string_stop(lexer, lexer->at + length) - lexer->at);
        if (length > SS_LEX_MAX_VALUE)
            return ss_lex_refuse_length(lexer);
        bool at_edge = length == ss_lex_left(lexer);
        if (ss_lex_left(lexer) < length + LOOKAHEAD)
            ss_lex_require(lexer, length + LOOKAHEAD);
        if (lexer->stop || length >= ss_lex_left(lexer))
            return ss_lex_halt(lexer, SS_LEX_CUT);
        if (at_edge)
            continue;
        if (lexer->at[length] == '"')
            return length;
        *contents |= lexer->at[length] == '\\' && (unsigned char)lexer->at[length + 1] >= ' '
                         ? HAS_ESCAPES
                         : HAS_CONTROL | HAS_ESCAPES;
        length += lexer->at[length] == '\\' && length + 1 < ss_lex_left(lexer) ? 2 : 1;
    }
}

/* Text past the end of the window is assumed to be valid. */
static bool is_unseen(const ss_lexer *lexer, const char *at)
{
    return at >= lexer->end;
}

static bool starts_member(const ss_lexer *lexer, const char *at)
{
    const char *stop = ss_lex_string_stop(lexer, at + (*at == '"'));
    if (*stop != '"')
        return *at == '"' && (*stop == '\\' || is_unseen(lexer, stop));
    stop = ss_after_blanks(stop + 1);
    return *stop == ':' || is_unseen(lexer, stop);
}

/* Whether a value of the open object or array can end just before `at`. */
static bool can_follow_value(const ss_lexer *lexer, const char *at)
{
    bool in_object = lexer->in_object[lexer->depth];
    at = ss_after_blanks(at);
    bool has_comma = *at == ',';
    while (*at == ',')
        at = ss_after_blanks(at + 1);
    if (is_unseen(lexer, at) || !lexer->depth)
        return true;
    if (*at == (in_object ? '}' : ']')) {
        at = ss_after_blanks(at + 1);
        return is_unseen(lexer, at) || lexer->depth == 1 || *at == ',' || *at == '}' || *at == ']' || *at == '{';
    }
    if (in_object)
        return (has_comma || (*at == '"' && isalpha((unsigned char)at[1]))) && starts_member(lexer, at);
    return has_comma && *at && strchr("\"[{-0123456789tfnNI", *at);
}

/* The follower ends the string if it comes before the next event begins. */
static const char *find_follower(const char *text, size_t length, const char *follower)
{
    const char *found = follower ? memmem(text, length, follower, strlen(follower)) : NULL;
    return found && !memmem(text, (size_t)(found - text), "\"ph\":", strlen("\"ph\":")) ? found : NULL;
}

static size_t find_pasted_end(ss_lexer *lexer, size_t strict_end, const char *follower)
{
    ss_lex_require(lexer, strict_end + MAX_PASTED + LOOKAHEAD);
    if (lexer->stop)
        return 0;
    const char *text = lexer->at + 1;
    const char *limit = lexer->at + SS_MIN(ss_lex_left(lexer), strict_end + MAX_PASTED);
    const char *quote = find_follower(text, (size_t)(limit - text), follower);
    if (quote)
        return (size_t)(quote - lexer->at);
    for (quote = text; (quote = memchr(quote, '"', (size_t)(limit - quote))); quote++) {
        if (can_follow_value(lexer, quote + 1))
            return (size_t)(quote - lexer->at);
        if (ss_starts_with(quote, "\"ph\":"))
            break;
    }
    lexer->at += strict_end;
    return ss_lex_halt(lexer, SS_LEX_DAMAGED);
}

static bool parse_unit(const char *at, const char *end, uint32_t *unit)
{
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return false;
    *unit = 0;
    for (int i = 2; i < 6; i++) {
        if (!isxdigit((unsigned char)at[i]))
            return false;
        *unit = *unit << 4 | (uint32_t)(ss_is_digit(at[i]) ? at[i] - '0' : (at[i] | 0x20) - 'a' + 10);
    }
    return true;
}

/* Returns the length of the escape at `at`, or 0 when it is none. */
static size_t parse_escape(const char *at, const char *end, uint32_t *code_point)
{
    static const uint8_t meanings[UINT8_MAX + 1] = {
        ['"'] = '"', ['\\'] = '\\', ['/'] = '/', ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t'};
    *code_point = at + 1 < end ? meanings[(uint8_t)at[1]] : 0;
    if (*code_point)
        return 2;
    if (!parse_unit(at, end, code_point))
        return 0;
    uint32_t low;
    if ((*code_point & 0xfc00) == 0xd800 && parse_unit(at + 6, end, &low) && (low & 0xfc00) == 0xdc00) {
        *code_point = 0x10000 + ((*code_point & 0x3ff) << 10 | (low & 0x3ff));
        return 12;
    }
    if ((*code_point & 0xf800) == 0xd800)
        *code_point = 0xfffd;
    return 6;
}

/* Such as C:\temp\run.py or torch\nn\functional.py(12): relu, which are valid JSON by accident. */
static bool is_raw_path(ss_span text, const char *backslash)
{
    if (!backslash[1] || !strchr("bfnrt", backslash[1]))
        return false;
    size_t before = (size_t)(backslash - text.text);
    if (before == 2 && isalpha((unsigned char)text.text[0]) && text.text[1] == ':')
        return true;
    const char *suffix = memmem(text.text, text.length, ".py(", strlen(".py("));
    if (!suffix || suffix < backslash)
        return false;
    for (const char *at = text.text; at < suffix; at++)
        if (!isalnum((unsigned char)*at) && *at != '\\' && *at != '_' && *at != '-' && *at != '.')
            return false;
    return true;
}

/* One invalid escape shows that the writer escaped nothing. Every backslash in the string is then taken literally. */
static bool unescape(ss_lexer *lexer, ss_span *text)
{
    const char *end = text->text + text->length;
    const char *backslash = memchr(text->text, '\\', text->length);
    if (!backslash)
        return true;
    lexer->scratch.length = 0;
    char *start = (char *)ss_buffer_reserve(&lexer->scratch, text->length + SS_SCAN_PADDING);
    if (!start)
        return ss_lex_run_out(lexer);
    bool raw = is_raw_path(*text, backslash);
    char *out = start;
    for (const char *at = text->text; at < end && !raw;) {
        if (*at != '\\') {
            const char *next = memchr(at, '\\', (size_t)(end - at));
            out = mempcpy(out, at, (size_t)((next ? next : end) - at));
            at = next ? next : end;
            continue;
        }
        uint32_t code_point = 0;
        size_t length = parse_escape(at, end, &code_point);
        raw = !length;
        at += length;
        out += ss_utf8_encode(code_point, out);
    }
    *out = 0;
    lexer->repairs[SS_REPAIR_BACKSLASH] += raw;
    if (!raw)
        *text = (ss_span){start, (size_t)(out - start)};
    return true;
}

static bool has_control(ss_span text)
{
    bool found = false;
    for (size_t i = 0; i < text.length; i++)
        found |= (unsigned char)text.text[i] < ' ';
    return found;
}

bool ss_lex_take_string(ss_lexer *lexer, bool is_key, const char *follower, ss_span *text)
{
    unsigned contents;
    size_t end = find_strict_end(lexer, &contents);
    bool pasted = end && !is_key && !can_follow_value(lexer, lexer->at + end + 1);
    if (pasted)
        end = find_pasted_end(lexer, end, follower);
    if (!end)
        return false;
    *text = (ss_span){lexer->at + 1, end - 1};
    lexer->at += end + 1;
    if (!contents && !pasted)
        return true;
    lexer->repairs[SS_REPAIR_CONTROL] += (pasted || contents & HAS_CONTROL) && has_control(*text);
    if (!pasted)
        return unescape(lexer, text);
    lexer->repairs[SS_REPAIR_QUOTE] += memchr(text->text, '"', text->length) != NULL;
    lexer->repairs[SS_REPAIR_BACKSLASH] += memchr(text->text, '\\', text->length) != NULL;
    return true;
}
