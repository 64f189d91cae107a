/* terminal.h - what the stream that a person reads can show, and how much room text takes on it. */
#ifndef SS_PRESENT_TERMINAL_H
#define SS_PRESENT_TERMINAL_H

#include "base/buffer.h"

#include <stdio.h>

typedef enum ss_style { SS_STYLE_PLAIN, SS_STYLE_BOLD, SS_STYLE_RED, SS_STYLE_YELLOW } ss_style;

/* SIZE_MAX for a file or a pipe, whose lines are never shortened. */
size_t ss_terminal_columns(FILE *out);
/* Whether `out` is a terminal that understands escape sequences. */
bool ss_terminal_is_smart(FILE *out);
/* The sequence that switches to a style; "" except on a terminal, and under NO_COLOR. */
const char *ss_terminal_style(FILE *out, ss_style style);
bool ss_terminal_has_unicode(void);

/* In columns: a wide character takes two, and a combining one none. */
size_t ss_text_width(const char *text, size_t length);
/* How many bytes from the start fit in `width` columns. */
size_t ss_text_prefix(const char *text, size_t length, size_t width);
/* Appends the text, and leaves out its middle if it is wider than `width`. More of the end is kept than of the start.
 */
void ss_text_shorten(ss_buffer *out, const char *text, size_t length, size_t width);

#endif
