/* The lexer's window on its input: refilling it, stopping, and going on after damage. */
#include "read/json/lexer.h"

#include <inttypes.h>

/* One read fits in the second-level cache. The fuzzers make it tiny, so that the window ends at every position. */
#ifndef SS_LEX_READ_SIZE
#define SS_LEX_READ_SIZE (128 << 10)
#endif

enum { SHORT_TOKEN = 64 };

/* Where a stopped lexer points, so that the inline paths find nothing to take. */
static const char nothing[SS_SCAN_PADDING];

static uint64_t offset_of(const ss_lexer *lexer)
{
    return lexer->window_offset + (lexer->window.bytes ? (uint64_t)(lexer->at - (char *)lexer->window.bytes) : 0);
}

static void frame_window(ss_lexer *lexer, size_t position)
{
    const char *start = (const char *)lexer->window.bytes;
    memset(lexer->window.bytes + lexer->window.length, 0, SS_SCAN_PADDING);
    lexer->at = start + position;
    lexer->end = start + lexer->window.length;
    lexer->safe = lexer->drained ? lexer->end : lexer->end - SS_MIN(lexer->window.length, (size_t)SHORT_TOKEN);
}

void ss_lexer_init(ss_lexer *lexer, ss_input *input)
{
    *lexer = (ss_lexer){.at = nothing, .safe = nothing, .end = nothing, .scans = ss_scans_choose(), .input = input};
}

void ss_lexer_init_text(ss_lexer *lexer, ss_span text)
{
    ss_lexer_init(lexer, NULL);
    lexer->drained = true;
    ss_buffer_append(&lexer->window, text.text, text.length);
    if (ss_buffer_reserve(&lexer->window, SS_SCAN_PADDING))
        frame_window(lexer, 0);
    else
        ss_lex_run_out(lexer);
}

void ss_lexer_release(ss_lexer *lexer)
{
    ss_buffer_release(&lexer->window);
    ss_buffer_release(&lexer->scratch);
}

bool ss_lex_halt(ss_lexer *lexer, ss_lex_stop reason)
{
    if (lexer->stop)
        return false;
    lexer->stop = reason;
    lexer->stop_offset = lexer->at == nothing ? 0 : offset_of(lexer);
    lexer->at = lexer->safe = lexer->end = nothing;
    lexer->kept = NULL;
    return false;
}

bool ss_lex_refuse_length(ss_lexer *lexer)
{
    if (!lexer->stop)
        lexer->status = ss_fail(&lexer->error, SS_ERR_LIMIT,
                                "the value near byte %" PRIu64 " is longer than %d MiB, which is the limit",
                                offset_of(lexer), SS_LEX_MAX_VALUE >> 20);
    return ss_lex_halt(lexer, SS_LEX_FAILED);
}

bool ss_lex_run_out(ss_lexer *lexer)
{
    lexer->status = ss_fail_nomem(&lexer->error);
    return ss_lex_halt(lexer, SS_LEX_FAILED);
}

bool ss_lex_require(ss_lexer *lexer, size_t wanted)
{
    size_t left = ss_lex_left(lexer);
    if (left >= wanted || lexer->drained || lexer->stop)
        return left >= wanted;
    size_t behind = lexer->kept ? (size_t)(lexer->at - lexer->kept) : 0;
    if (behind > SS_LEX_MAX_VALUE)
        return ss_lex_refuse_length(lexer);

    ss_buffer *window = &lexer->window;
    uint64_t taken = lexer->window_offset + window->length;
    size_t size = SS_MAX(wanted - left, (size_t)SS_LEX_READ_SIZE);
    const uint8_t *start = ss_input_slide(lexer->input, window, behind + left, size, SS_SCAN_PADDING);
    if (!start)
        return ss_lex_run_out(lexer);
    size_t position = (size_t)(start - window->bytes) + behind;
    size_t got = window->length - position - left;
    lexer->window_offset = taken + got - window->length;
    lexer->drained = got < size;
    frame_window(lexer, position);
    if (lexer->kept)
        lexer->kept = (const char *)start;
    return left + got >= wanted;
}

char ss_lex_peek_carefully(ss_lexer *lexer)
{
    do {
        lexer->at = ss_after_blanks(lexer->at);
        ss_lex_require(lexer, SHORT_TOKEN + 1);
    } while (ss_is_blank(*lexer->at));
    return *lexer->at;
}

static bool is_one_of(const char *at, const char *const *keys)
{
    for (; *at == '"' && *keys; keys++)
        if (ss_starts_with(at + 1, *keys) && ss_starts_with(at + 1 + strlen(*keys), "\":"))
            return true;
    return false;
}

/* Moves to one of the keys, or with `brace` to an object that starts with one. */
static bool seek_key(ss_lexer *lexer, const char *const *keys, bool brace)
{
    while (ss_lex_require(lexer, 1)) {
        const char *found = memchr(lexer->at, brace ? '{' : '"', ss_lex_left(lexer));
        lexer->at = found ? found : lexer->end;
        ss_lex_require(lexer, SHORT_TOKEN);
        if (!found || lexer->stop)
            continue;
        if (is_one_of(brace ? ss_after_blanks(lexer->at + 1) : lexer->at, keys))
            return true;
        lexer->at++;
    }
    return false;
}

bool ss_lex_recover(ss_lexer *lexer, int depth, const char *const *keys)
{
    if (lexer->stop != SS_LEX_DAMAGED || lexer->beyond_recovery)
        return false;
    uint64_t damage = lexer->stop_offset;
    bool in_object = lexer->in_object[depth];
    lexer->stop = SS_LEX_RUNNING;
    frame_window(lexer, (size_t)(damage - lexer->window_offset));
    if (!seek_key(lexer, keys, !in_object)) {
        ss_lex_halt(lexer, SS_LEX_DAMAGED);
        lexer->stop_offset = damage;
        lexer->beyond_recovery = true;
        return false;
    }
    if (in_object)
        lexer->repairs[SS_REPAIR_MEMBER]++;
    else if (!lexer->damaged_places++)
        lexer->first_damage = damage;
    lexer->depth = depth;
    lexer->first = true;
    return true;
}
