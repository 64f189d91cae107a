/* number.h - decimal text to a scaled integer, exactly: a double would lose the last digits of a timestamp. */
#ifndef SS_READ_NUMBER_H
#define SS_READ_NUMBER_H

#include <stdint.h>

typedef enum ss_number_kind {
    SS_NUMBER_EXACT,
    SS_NUMBER_ROUNDED, /* an exponent hides whole digits, as in a spreadsheet's 1.73641E+15 */
    SS_NUMBER_MISSING, /* empty, or N/A */
    SS_NUMBER_BAD
} ss_number_kind;

/* *value becomes the number times `scale`, rounded; it is left alone when missing or bad. `decimal_mark` is '.' or
 * ','. The other mark, a space or an apostrophe may group thousands. Hexadecimal starts with 0x. */
ss_number_kind ss_number_parse(const char *text, char decimal_mark, uint32_t scale, int64_t *value);
/* The decimal mark that this number must be using, or 0 when it is ambiguous, as "1,234" is. */
char ss_number_decimal_mark(const char *text);

#endif
