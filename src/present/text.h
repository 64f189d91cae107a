/* text.h - lines for a person. Names come from the user's program, so control characters are spelt out. */
#ifndef SS_PRESENT_TEXT_H
#define SS_PRESENT_TEXT_H

#include "base/error.h"

#include <stdio.h>

/* Prints the text and a newline. */
void ss_print_line(FILE *out, const char *format, ...) SS_PRINTF(2);

#endif
