/* lexer_inline.h - the lexer's fast paths, for well-formed text in the middle of the window. Include lexer.h instead.
 *
 * When a fast path fails, a "careful" function starts again from the same place and handles every case. */
#ifndef SS_READ_JSON_LEXER_INLINE_H
#define SS_READ_JSON_LEXER_INLINE_H

char ss_lex_peek_carefully(ss_lexer *lexer);
bool ss_lex_enter_carefully(ss_lexer *lexer, char bracket);
bool ss_lex_member_carefully(ss_lexer *lexer, ss_span *key);
bool ss_lex_item_carefully(ss_lexer *lexer);
bool ss_lex_fixed_carefully(ss_lexer *lexer, int decimals, int64_t *value);
void ss_lex_skip_carefully(ss_lexer *lexer);
/* Takes the string that opens at `at`. */
bool ss_lex_take_string(ss_lexer *lexer, bool is_key, const char *follower, ss_span *text);
/* Reads on until `wanted` bytes lie at `at`. False when fewer do. The text may move. */
bool ss_lex_require(ss_lexer *lexer, size_t wanted);
/* These three stop the lexer and return false. The first reason is the one that is kept. */
bool ss_lex_halt(ss_lexer *lexer, ss_lex_stop reason);
bool ss_lex_refuse_length(ss_lexer *lexer);
bool ss_lex_run_out(ss_lexer *lexer);

static inline size_t ss_lex_left(const ss_lexer *lexer)
{
    return (size_t)(lexer->end - lexer->at);
}

SS_INLINE bool ss_is_blank(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

SS_INLINE const char *ss_after_blanks(const char *at)
{
    at += *at == ' ';
    while (SS_UNLIKELY((unsigned char)*at <= ' ') && ss_is_blank(*at)) {
        at++;
        uint64_t others = ss_load_word(at) ^ 0x2020202020202020U;
        at += others ? __builtin_ctzll(others) / 8 : 8;
    }
    return at;
}

SS_INLINE const char *ss_lex_string_stop(const ss_lexer *lexer, const char *at)
{
    unsigned plain = ss_scan_plain_start(at);
    return plain < 16 ? at + plain : lexer->scans->string(at + 16);
}

/* Up to 8. */
SS_INLINE unsigned ss_count_digits(const char *at)
{
    uint64_t word = ss_load_word(at) ^ 0x3030303030303030U;
    uint64_t others = ((word + 0x7676767676767676U) | word) & 0x8080808080808080U;
    return others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
}

/* Adds up to 8 digits to `value` and returns how many. */
SS_INLINE unsigned ss_take_digits(const char *at, uint64_t *value)
{
    static const uint32_t powers[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    unsigned count = ss_count_digits(at);
    if (!count)
        return 0;
    uint64_t word = (ss_load_word(at) ^ 0x3030303030303030U) << (64 - 8 * count);
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ffU;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffffU;
    *value = *value * powers[count] + (uint32_t)(word * 10000 + (word >> 32));
    return count;
}

SS_INLINE bool ss_ends_number(char byte)
{
    return SS_LIKELY(byte == ',') || byte == '}' || byte == '\n' || byte == ']' || byte == '\r';
}

SS_INLINE char ss_lex_peek(ss_lexer *lexer)
{
    lexer->at = ss_after_blanks(lexer->at);
    return SS_LIKELY(lexer->at < lexer->safe) ? *lexer->at : ss_lex_peek_carefully(lexer);
}

SS_INLINE bool ss_lex_enter(ss_lexer *lexer, char bracket)
{
    if (SS_UNLIKELY(ss_lex_peek(lexer) != bracket || lexer->depth == SS_LEX_MAX_DEPTH))
        return ss_lex_enter_carefully(lexer, bracket);
    lexer->at++;
    lexer->in_object[++lexer->depth] = bracket == '{';
    lexer->first = true;
    return true;
}

SS_INLINE bool ss_lex_leave(ss_lexer *lexer, const char *bracket)
{
    lexer->at = bracket + 1;
    lexer->depth--;
    lexer->first = false;
    return false;
}

SS_INLINE bool ss_lex_member(ss_lexer *lexer, ss_span *key)
{
    const char *at = lexer->at;
    bool has_comma = *at == ',';
    at = ss_after_blanks(at + has_comma);
    if (SS_LIKELY(*at == '"' && has_comma != lexer->first)) {
        const char *stop = ss_lex_string_stop(lexer, at + 1);
        if (SS_LIKELY(stop[0] == '"' && stop[1] == ':')) {
            *key = (ss_span){at + 1, (size_t)(stop - at - 1)};
            lexer->at = stop + 2;
            lexer->first = false;
            return true;
        }
    } else if (*at == '}' && !has_comma) {
        return ss_lex_leave(lexer, at);
    }
    return ss_lex_member_carefully(lexer, key);
}

SS_INLINE bool ss_lex_item(ss_lexer *lexer)
{
    const char *at = lexer->at;
    bool has_comma = *at == ',';
    at = ss_after_blanks(at + has_comma);
    if (*at == ']' && !has_comma)
        return ss_lex_leave(lexer, at);
    if (SS_UNLIKELY(has_comma == lexer->first || !*at || *at == ',' || *at == ']'))
        return ss_lex_item_carefully(lexer);
    lexer->at = at;
    lexer->first = false;
    return true;
}

/* The ss_quick_ functions take a value at `at` and return what follows it, or NULL when it needs a careful look. */

/* Whether a member of an object, or the object's end, starts here. */
SS_INLINE bool ss_quick_is_after_value(const ss_lexer *lexer, const char *at)
{
    if (SS_LIKELY(*at == ',')) {
        at = ss_after_blanks(at + 1);
        const char *stop = *at == '"' ? ss_lex_string_stop(lexer, at + 1) : at;
        return stop[0] == '"' && stop[1] == ':';
    }
    at = ss_after_blanks(at);
    return at[0] == '}' && (at[1] == ',' || at[1] == '}' || at[1] == '\n');
}

/* The ss_after_ functions are the same, but leave it to the caller to check that what follows can follow a value. */

SS_INLINE const char *ss_after_string(const ss_lexer *lexer, const char *at)
{
    if (SS_UNLIKELY(*at != '"'))
        return NULL;
    const char *stop = ss_lex_string_stop(lexer, at + 1);
    return *stop == '"' ? stop + 1 : NULL;
}

SS_INLINE const char *ss_quick_string(const ss_lexer *lexer, const char *at)
{
    at = ss_after_string(lexer, at);
    return at && ss_quick_is_after_value(lexer, at) ? at : NULL;
}

/* Adds the digits after a point, rounded to three. */
SS_INLINE const char *ss_after_thousandths(const char *at, uint64_t *value)
{
    unsigned count = ss_count_digits(at);
    uint64_t digits = (ss_load_word(at) ^ 0x3030303030303030U) & (((uint64_t)1 << 8 * SS_MIN(count, 4U)) - 1);
    *value += (digits & 0xff) * 100 + (digits >> 8 & 0xff) * 10 + (digits >> 16 & 0xff) + (digits >> 24 >= 5);
    for (at += count; SS_UNLIKELY(count == 8); at += count)
        count = ss_count_digits(at);
    return at;
}

/* `decimals` is 0 or 3. */
SS_INLINE const char *ss_after_fixed(const char *at, int decimals, int64_t *value)
{
    bool negative = *at == '-';
    if (SS_UNLIKELY(negative))
        at++;
    uint64_t digits = 0;
    unsigned count = ss_take_digits(at, &digits);
    if (count == 8) {
        count += ss_take_digits(at + 8, &digits);
        if (!decimals && count == 16 && ss_count_digits(at + 16) <= 3) /* 19 digits cannot wrap */
            count += ss_take_digits(at + 16, &digits);
    }
    at += count;
    if (decimals) {
        digits *= 1000;
        if (*at == '.')
            at = ss_after_thousandths(at + 1, &digits);
    }
    if (SS_UNLIKELY(!count || digits > INT64_MAX))
        return NULL;
    *value = negative ? -(int64_t)digits : (int64_t)digits;
    return at;
}

SS_INLINE const char *ss_quick_fixed(const char *at, int decimals, int64_t *value)
{
    int64_t number;
    at = ss_after_fixed(at, decimals, &number);
    if (SS_UNLIKELY(!at || !ss_ends_number(*at)))
        return NULL;
    *value = number;
    return at;
}

SS_INLINE const char *ss_after_value(const ss_lexer *lexer, const char *at)
{
    unsigned digits = ss_count_digits(at);
    if (!digits && *at == '"')
        return ss_after_string(lexer, at);
    if (!digits && *at == '[')
        return lexer->scans->list(at);
    const char *stop = at + digits;
    while (SS_UNLIKELY((unsigned)(*stop - '-') <= '9' - '-') && *stop != '/')
        stop++;
    if (SS_LIKELY(stop > at))
        return stop;
    return memcmp(at, "null", strlen("null")) == 0 ? at + strlen("null") : NULL;
}

SS_INLINE const char *ss_quick_skip(const ss_lexer *lexer, const char *at)
{
    if (*at == '"')
        return ss_quick_string(lexer, at);
    const char *after = ss_after_value(lexer, at);
    return after && (*at == '[' || ss_ends_number(*after)) ? after : NULL;
}

SS_INLINE bool ss_lex_text(ss_lexer *lexer, ss_span *text)
{
    const char *at = ss_after_blanks(lexer->at);
    const char *after = ss_quick_string(lexer, at);
    if (SS_UNLIKELY(!after))
        return ss_lex_pasted_text(lexer, NULL, text);
    *text = (ss_span){at + 1, (size_t)(after - at - 2)};
    lexer->at = after;
    return true;
}

SS_INLINE bool ss_lex_fixed(ss_lexer *lexer, int decimals, int64_t *value)
{
    const char *after = ss_quick_fixed(ss_after_blanks(lexer->at), decimals, value);
    if (SS_UNLIKELY(!after))
        return ss_lex_fixed_carefully(lexer, decimals, value);
    lexer->at = after;
    return true;
}

SS_INLINE bool ss_lex_integer(ss_lexer *lexer, int64_t *value)
{
    return ss_lex_fixed(lexer, 0, value);
}

SS_INLINE void ss_lex_skip(ss_lexer *lexer)
{
    const char *after = ss_quick_skip(lexer, ss_after_blanks(lexer->at));
    if (SS_LIKELY(after))
        lexer->at = after;
    else
        ss_lex_skip_carefully(lexer);
}

#endif
