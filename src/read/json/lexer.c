/* The careful paths for structure and words. Strings are in string.c. */
#include "read/json/lexer.h"

#include "read/number.h"

#define NUMBER_CHARACTERS "0123456789+-.eE"

enum { MAX_WORD = 1024 };

/* Stops the lexer at a character that is not valid here. */
static bool give_up(ss_lexer *lexer)
{
    return ss_lex_halt(lexer, lexer->at == lexer->end ? SS_LEX_CUT : SS_LEX_DAMAGED);
}

bool ss_lex_enter_carefully(ss_lexer *lexer, char bracket)
{
    if (ss_lex_peek(lexer) != bracket) {
        ss_lex_skip(lexer);
        return false;
    }
    lexer->status = ss_fail(&lexer->error, SS_ERR_LIMIT, "the JSON is nested more than %d deep, which is the limit",
                            SS_LEX_MAX_DEPTH);
    return ss_lex_halt(lexer, SS_LEX_FAILED);
}

/* Passes the commas before the next member or item. False when there is no next one. */
static bool pass_commas(ss_lexer *lexer, char closer)
{
    uint64_t commas = 0;
    char next;
    for (; (next = ss_lex_peek(lexer)) == ','; commas++)
        lexer->at++;
    if (!next)
        return give_up(lexer);
    uint64_t proper = next != closer && !lexer->first;
    /* A missing comma is repaired before a member or an object. Anywhere else it counts as damage. */
    if (commas < proper && next != (closer == '}' ? '"' : '{'))
        return give_up(lexer);
    lexer->repairs[SS_REPAIR_MISSING_COMMA] += commas < proper;
    lexer->repairs[SS_REPAIR_EXTRA_COMMA] += commas > proper ? commas - proper : 0;
    lexer->first = false;
    return next == closer ? ss_lex_leave(lexer, lexer->at) : true;
}

bool ss_lex_item_carefully(ss_lexer *lexer)
{
    return pass_commas(lexer, ']');
}

/* The old profiler left out the opening quote of a key. */
static bool take_half_quoted_key(ss_lexer *lexer, ss_span *key)
{
    ss_lex_require(lexer, MAX_WORD);
    size_t length = strspn(lexer->at, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_ ");
    if (!length || !ss_starts_with(lexer->at + length, "\":"))
        return give_up(lexer);
    *key = (ss_span){lexer->at, length};
    lexer->at += length + 2;
    lexer->repairs[SS_REPAIR_BARE_WORD]++;
    return true;
}

bool ss_lex_member_carefully(ss_lexer *lexer, ss_span *key)
{
    if (!pass_commas(lexer, '}'))
        return false;
    if (*lexer->at != '"')
        return take_half_quoted_key(lexer, key);
    if (!ss_lex_take_string(lexer, true, NULL, key))
        return false;
    lexer->at = ss_after_blanks(lexer->at); /* within the window, so the key stays where it is */
    if (*lexer->at != ':')
        return give_up(lexer);
    lexer->at++;
    return true;
}

static bool is_json_word(ss_span word)
{
    return strspn(word.text, NUMBER_CHARACTERS) >= word.length || ss_span_is(word, "true") ||
           ss_span_is(word, "false") || ss_span_is(word, "null");
}

/* A number, a literal, or something such as N/A that should have been a string. */
static bool take_word(ss_lexer *lexer, ss_span *word)
{
    ss_lex_require(lexer, MAX_WORD + 1);
    *word = (ss_span){lexer->at, 0};
    size_t length = 0;
    while (length < MAX_WORD && (unsigned char)lexer->at[length] >= ' ' && !strchr(",:{}[]\"", lexer->at[length]))
        length++;
    if (length == ss_lex_left(lexer) && lexer->depth)
        return ss_lex_halt(lexer, SS_LEX_CUT);
    if (!length || length == MAX_WORD)
        return give_up(lexer);
    while (lexer->at[length - 1] == ' ')
        length--;
    word->length = length;
    lexer->at += length;
    lexer->repairs[SS_REPAIR_BARE_WORD] += !is_json_word(*word);
    return true;
}

bool ss_lex_pasted_text(ss_lexer *lexer, const char *follower, ss_span *text)
{
    char next = ss_lex_peek(lexer);
    if (next == '"')
        return ss_lex_take_string(lexer, false, follower, text);
    if (next != '{' && next != '[')
        return take_word(lexer, text) && !ss_span_is(*text, "null");
    ss_lex_skip(lexer);
    return false;
}

bool ss_parse_fixed(ss_span text, int decimals, int64_t *value)
{
    while (text.length && ss_is_blank(text.text[text.length - 1]))
        text.length--;
    char copy[MAX_WORD];
    if (!text.length || text.length >= sizeof copy)
        return false;
    *(char *)mempcpy(copy, text.text, text.length) = 0;
    size_t blanks = strspn(copy, " \t\r\n");
    return blanks + strspn(copy + blanks, NUMBER_CHARACTERS) == text.length &&
           ss_number_parse(copy + blanks, '.', decimals ? 1000 : 1, value) <= SS_NUMBER_ROUNDED;
}

bool ss_lex_fixed_carefully(ss_lexer *lexer, int decimals, int64_t *value)
{
    ss_span text;
    return ss_lex_pasted_text(lexer, NULL, &text) && ss_parse_fixed(text, decimals, value);
}

/* The recursion is bounded by SS_LEX_MAX_DEPTH. */
void ss_lex_skip_carefully(ss_lexer *lexer)
{
    ss_span ignored;
    char next = ss_lex_peek(lexer);
    if (next != '{' && next != '[')
        ss_lex_pasted_text(lexer, NULL, &ignored);
    else if (ss_lex_enter(lexer, next))
        while (next == '{' ? ss_lex_member(lexer, &ignored) : ss_lex_item(lexer))
            ss_lex_skip(lexer);
}

bool ss_lex_raw(ss_lexer *lexer, ss_span *text)
{
    if (!ss_lex_peek(lexer))
        return give_up(lexer);
    lexer->kept = lexer->at;
    ss_lex_skip(lexer);
    if (lexer->stop)
        return false;
    *text = (ss_span){lexer->kept, (size_t)(lexer->at - lexer->kept)};
    lexer->kept = NULL;
    return true;
}
