/* text.h - lines, tables and charts for a person. Names come from the user's program, so control characters are spelt
 * out. */
#ifndef SS_PRESENT_TEXT_H
#define SS_PRESENT_TEXT_H

#include "base/buffer.h"
#include "base/units.h"
#include "present/terminal.h"

#include <inttypes.h>

/* Prints the text and a newline. */
void ss_print_line(FILE *out, const char *format, ...) SS_PRINTF(2);
/* Prints the label and the text as one line, and releases the text. */
void ss_print_buffer(FILE *out, const char *label, ss_buffer *text);

/* Aligned columns. On a terminal, columns of text are shortened to fit its width.
 *
 *     ss_table table = {.headings = "operator\t>count"};               // '>' aligns a column to the right
 *     ss_table_cell(&table, "%s", name); ss_table_count(&table, 3);    // row by row
 *     ss_table_print(&table, out);                                     // and releases it */
typedef struct ss_table {
    const char *headings;
    ss_buffer cells; /* each ends with a NUL */
    bool is_spaced;  /* a blank line goes before it */
} ss_table;

void ss_table_cell(ss_table *table, const char *format, ...) SS_PRINTF(2);
/* The cell is "-" unless `is_known`. */
#define ss_table_cell_if(table, is_known, ...) \
    ((is_known) ? ss_table_cell(table, __VA_ARGS__) : ss_table_cell(table, "-"))
#define ss_table_time(table, nanoseconds) ss_table_cell(table, "%s", ss_format_time((double)(nanoseconds)).text)
#define ss_table_bytes(table, bytes) ss_table_cell(table, "%s", ss_format_bytes((double)(bytes)).text)
#define ss_table_count(table, count) ss_table_cell(table, "%s", ss_format_count((int64_t)(count)).text)
#define ss_table_time_if(table, is_known, time) ((is_known) ? ss_table_time(table, time) : ss_table_cell(table, "-"))
#define ss_table_bytes_if(table, is_known, bytes) \
    ((is_known) ? ss_table_bytes(table, bytes) : ss_table_cell(table, "-"))
/* A percentage, or "-" when the part or the whole is nothing. */
void ss_table_share(ss_table *table, double part, double whole);
void ss_table_print(ss_table *table, FILE *out);

/* A series as one line of bars. */
typedef struct ss_chart {
    const char *label;
    const int64_t *first; /* the values lie `stride` bytes apart, as one member of an array of structs does */
    size_t stride, count;
    ss_formatted (*format)(double value);
} ss_chart;

/* Bars rise from zero. A bar for several values shows their largest, so no peak is lost. Negative values are unknown,
 * and a bar with no others is a question mark. `columns` is the room on the line. Prints nothing for fewer than three
 * values, or when none is above zero. */
void ss_chart_print(FILE *out, const ss_chart *chart, size_t columns);

#endif
