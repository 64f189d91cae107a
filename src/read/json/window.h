/* lookahead.h - what the files of the lexer share: its window on the stream, and stopping. */
#ifndef SS_READ_JSON_WINDOW_H
#define SS_READ_JSON_WINDOW_H

#include "read/json/lexer.h"

/* Reads on until `wanted` bytes lie at `at`. False when fewer do. The text may move. */
bool ss_lex_require(ss_lexer *lexer, size_t wanted);
/* Each returns false. The first reason stands. */
bool ss_lex_halt(ss_lexer *lexer, ss_lex_stop reason);
bool ss_lex_refuse_length(ss_lexer *lexer);
bool ss_lex_run_out(ss_lexer *lexer);

/* Takes the string that opens at `at`. */
bool ss_lex_take_string(ss_lexer *lexer, bool is_key, const char *follower, ss_span *text);

static inline size_t ss_lex_left(const ss_lexer *lexer)
{
    return (size_t)(lexer->end - lexer->at);
}

#endif
