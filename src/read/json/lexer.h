/* lexer.h - pulls JSON from a stream of any size, and forgives what trace writers get wrong.
 *
 *     if (ss_lex_enter(lexer, '{'))
 *         while (ss_lex_member(lexer, &key))
 *             if (ss_span_is(key, "ts")) ss_lex_fixed(lexer, 3, &nanoseconds); else ss_lex_skip(lexer);
 *     SS_TRY(ss_lexer_report(lexer, process, trace, err));
 *
 * After each member or item, take its value with exactly one call. A call that finds another kind of value skips it
 * and returns false. Spans last until the next call. When the text ends early, is damaged or passes a limit, the lexer
 * stops: every call returns false, so loops unwind, and `stop` says why. */
#ifndef SS_READ_JSON_LEXER_H
#define SS_READ_JSON_LEXER_H

#include "base/words.h"
#include "model/trace.h"
#include "read/input.h"
#include "read/json/scan.h"

enum {
    SS_LEX_MAX_DEPTH = 200,
    SS_LEX_MAX_VALUE = 16 << 20 /* bytes of one string, or of one value taken by ss_lex_raw() */
};

typedef struct ss_span {
    const char *text;
    size_t length;
} ss_span;

typedef enum ss_repair {
    SS_REPAIR_QUOTE,
    SS_REPAIR_BACKSLASH,
    SS_REPAIR_CONTROL,
    SS_REPAIR_EXTRA_COMMA,
    SS_REPAIR_MISSING_COMMA,
    SS_REPAIR_BARE_WORD,
    SS_REPAIR_MEMBER,
    SS_REPAIR_COUNT
} ss_repair;

typedef enum ss_lex_stop {
    SS_LEX_RUNNING,
    SS_LEX_CUT,     /* the text ended inside a value */
    SS_LEX_DAMAGED, /* beyond repair here; ss_lex_recover() can go on further down */
    SS_LEX_FAILED   /* a limit, or the system */
} ss_lex_stop;

typedef struct ss_lexer {
    const char *at;
    const char *safe; /* before this, a short token lies wholly in the window */
    const char *end;  /* of the window; NULs follow */
    const ss_scans *scans;
    int depth;
    bool first; /* nothing has been taken from the open object or array yet */
    ss_lex_stop stop;
    uint64_t repairs[SS_REPAIR_COUNT];

    /* The rest is private. */
    bool in_object[SS_LEX_MAX_DEPTH + 1];
    ss_input *input;
    bool drained, beyond_recovery;
    ss_buffer window, scratch;
    uint64_t window_offset, stop_offset, first_damage, damaged_places;
    const char *kept; /* refilling keeps the text from here on */
    ss_status status;
    ss_error error;
} ss_lexer;

/* Borrows the input. */
void ss_lexer_init(ss_lexer *lexer, ss_input *input);
/* The same over a copy of some text, such as a list that a writer put inside a string. */
void ss_lexer_init_text(ss_lexer *lexer, ss_span text);
void ss_lexer_release(ss_lexer *lexer);
/* Fails on a system error or a limit. Text that is cut off or damaged is not a failure. */
ss_status ss_lexer_check(const ss_lexer *lexer, ss_error *err);
/* The same, and then states any cut or damage as flaws of the process and the repairs as a remark of the trace. */
ss_status ss_lexer_report(const ss_lexer *lexer, ss_process *process, ss_trace *trace, ss_error *err);

/* The first byte of the next value, or 0 when there is none. */
static inline char ss_lex_peek(ss_lexer *lexer);
/* `bracket` is '{' or '['. */
static inline bool ss_lex_enter(ss_lexer *lexer, char bracket);
/* False once the object or the array is over, and has been left. */
static inline bool ss_lex_member(ss_lexer *lexer, ss_span *key);
static inline bool ss_lex_item(ss_lexer *lexer);

/* A string without its escapes, or a number or a word such as `true` as it is written. False for null. */
static inline bool ss_lex_text(ss_lexer *lexer, ss_span *text);
/* The same for text that a user chose and the writer pasted in unescaped. `follower` is what the writer puts next, from
 * the closing quote on, such as "\", \"pid\"". */
bool ss_lex_pasted_text(ss_lexer *lexer, const char *follower, ss_span *text);
/* A number, or a string that holds one, times 10^decimals and rounded. `decimals` is 0 or 3. */
static inline bool ss_lex_fixed(ss_lexer *lexer, int decimals, int64_t *value);
static inline bool ss_lex_integer(ss_lexer *lexer, int64_t *value);
/* Any value, as it is written. */
bool ss_lex_raw(ss_lexer *lexer, ss_span *text);
static inline void ss_lex_skip(ss_lexer *lexer);

/* Goes on after damage inside what was entered at `depth`. In an array it moves to the next object whose first key is
 * one of `keys` (which ends with NULL), ready for ss_lex_item(); the items between are reported as lost. In an object
 * it moves to one of `keys`, ready for ss_lex_member(), and counts a repair. False when the lexer stopped for good. */
bool ss_lex_recover(ss_lexer *lexer, int depth, const char *const *keys);

/* As ss_lex_fixed(), for text from anywhere. False unless all of it, blanks aside, is a number that fits. */
bool ss_parse_fixed(ss_span text, int decimals, int64_t *value);

static inline bool ss_span_is(ss_span span, const char *text)
{
    return span.length == strlen(text) && memcmp(span.text, text, span.length) == 0;
}

static inline bool ss_span_starts_with(ss_span span, const char *prefix)
{
    return span.length >= strlen(prefix) && memcmp(span.text, prefix, strlen(prefix)) == 0;
}

/* The spans compared for every event are mostly short, and a call to memcmp() would cost more than the comparison. */
static inline bool ss_span_equals(ss_span a, ss_span b)
{
    enum { WORD = sizeof(uint64_t) };
    if (a.length != b.length)
        return false;
    if (a.length < WORD || a.length > 2 * (size_t)WORD)
        return memcmp(a.text, b.text, a.length) == 0;
    return ss_load_word(a.text) == ss_load_word(b.text) &&
           ss_load_word(a.text + a.length - WORD) == ss_load_word(b.text + a.length - WORD);
}

#include "read/json/lexer_inline.h"

#endif
