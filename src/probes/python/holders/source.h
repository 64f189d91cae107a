/* source.h - a file or cell of Python source, as lines with no comments and no optional spaces: "if len(best)>5:". */
#ifndef SS_PROBES_PYTHON_HOLDERS_SOURCE_H
#define SS_PROBES_PYTHON_HOLDERS_SOURCE_H

#include "base/buffer.h"
#include "base/vec.h"

typedef struct ss_code_line {
    const char *text; /* empty for a blank line */
    size_t indent;
} ss_code_line;

/* A zeroed one is empty. */
typedef struct ss_source_file {
    ss_buffer path, bytes;
    SS_VEC(ss_code_line) lines;
} ss_source_file;

/* Replaces what it held, unless that is the same file. One that cannot be read has no lines. */
void ss_source_read(ss_source_file *source, const char *path);
/* The index after the last line that is indented beneath this one. */
size_t ss_source_block_end(const ss_source_file *source, size_t line);
void ss_source_release(ss_source_file *source);

bool ss_is_name_character(char character);

#endif
