/* source.h - a file or cell of Python source, as lines with no comments and no optional spaces: "if len(best)>5:".
 *
 * A statement that spans lines is whole on its first. A string keeps only the characters of names, in single quotes. */
#ifndef SS_PROBES_PYTHON_HOLDERS_SOURCE_H
#define SS_PROBES_PYTHON_HOLDERS_SOURCE_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/vec.h"

typedef struct ss_code_line {
    const char *text; /* empty for a blank line */
    size_t indent;
} ss_code_line;

/* A zeroed one is empty. */
typedef struct ss_source_file {
    ss_buffer path;
    SS_VEC(ss_code_line) lines;
    ss_arena arena; /* has the lines' text */
} ss_source_file;

/* Replaces what it held, unless that is the same file. One that cannot be read has no lines. */
void ss_source_read(ss_source_file *source, const char *path);
/* The index after the last line that is indented beneath this one. */
size_t ss_source_block_end(const ss_source_file *source, size_t line);
void ss_source_release(ss_source_file *source);

bool ss_is_name_character(char character);
/* 1 for an opening bracket, -1 for a closing one, and otherwise 0. */
int ss_nesting_change(char character);
/* Just past the bracket that closes this one, or the text's end. */
const char *ss_bracket_end(const char *bracket);
/* Whether the subscript that opens here ends with a colon. */
bool ss_is_open_ended(const char *bracket);

#endif
