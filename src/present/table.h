/* table.h - aligned columns for a person. On a terminal, columns of text are shortened to fit its width.
 *
 *     ss_table table = {.headings = "operator\t>count\t>self"};   // '>' aligns a column to the right
 *     ss_table_cell(&table, "%s", name); ...                      // row by row
 *     ss_table_print(&table, stdout);                             // and releases it */
#ifndef SS_PRESENT_TABLE_H
#define SS_PRESENT_TABLE_H

#include "base/buffer.h"

#include <stdio.h>

typedef struct ss_table {
    const char *headings;
    ss_buffer cells; /* each ends with a NUL */
} ss_table;

void ss_table_cell(ss_table *table, const char *format, ...) SS_PRINTF(2);
void ss_table_print(ss_table *table, FILE *out);

#endif
