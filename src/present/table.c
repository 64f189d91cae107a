#include "base/utf8.h"
#include "base/vec.h"
#include "present/text.h"

#include <stdarg.h>

enum { MAX_COLUMNS = 24, GAP = 2, NARROWEST_TEXT = 12 };

typedef struct column {
    const char *heading;
    size_t heading_length, width;
    bool right;
} column;

void ss_table_cell(ss_table *table, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length >= 0) {
        ss_utf8_append_printable(&table->cells, text, (size_t)length);
        free(text);
    }
    ss_buffer_append(&table->cells, "", 1);
}

void ss_table_share(ss_table *table, double part, double whole)
{
    ss_table_cell_if(table, part != 0 && whole > 0, "%s", ss_format_percent(part / whole).text);
}

static size_t parse_headings(const char *headings, column *columns)
{
    size_t count = 0;
    for (const char *at = headings; at && count < MAX_COLUMNS; count++) {
        bool right = *at == '>';
        size_t length = strcspn(at + right, "\t");
        columns[count] = (column){at + right, length, ss_text_width(at + right, length), right};
        at = at[right + length] ? at + right + length + 1 : NULL;
    }
    return count;
}

/* Narrows the widest column of text until the table fits. Numbers are never cut. */
static void fit_columns(column *columns, size_t count, size_t room)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += columns[i].width + (i ? GAP : 0);
    for (; total > room; total--) {
        column *widest = NULL;
        for (column *each = columns; each < columns + count; each++)
            if (!each->right && each->width > (widest ? widest->width : NARROWEST_TEXT))
                widest = each;
        if (!widest)
            return;
        widest->width--;
    }
}

static void print_cell(FILE *out, const column *shape, const char *text, size_t length, bool last)
{
    ss_buffer shown = {0};
    ss_text_shorten(&shown, text, length, shape->width);
    int padding = (int)(shape->width - ss_text_width(ss_buffer_text(&shown), shown.failed ? 0 : shown.length));
    fprintf(out, "%*s%s", shape->right ? padding : 0, "", ss_buffer_text(&shown));
    if (!last)
        fprintf(out, "%*s", GAP + (shape->right ? 0 : padding), "");
    ss_buffer_release(&shown);
}

void ss_table_print(ss_table *table, FILE *out)
{
    column columns[MAX_COLUMNS];
    size_t count = parse_headings(table->headings, columns);
    const char *first = ss_buffer_text(&table->cells);
    const char *end = first + (table->cells.failed || !count ? 0 : table->cells.length);
    size_t index = 0;
    for (const char *cell = first; cell < end; cell += strlen(cell) + 1, index = (index + 1) % count)
        columns[index].width = SS_MAX(columns[index].width, ss_text_width(cell, strlen(cell)));
    fit_columns(columns, count, ss_terminal_columns(out));
    fprintf(out, "%s%s", table->is_spaced ? "\n" : "", ss_terminal_style(out, SS_STYLE_BOLD));
    for (index = 0; index < count; index++)
        print_cell(out, &columns[index], columns[index].heading, columns[index].heading_length, index + 1 == count);
    fprintf(out, "%s\n", ss_terminal_style(out, SS_STYLE_PLAIN));
    index = 0;
    for (const char *cell = first; cell < end; cell += strlen(cell) + 1, index = (index + 1) % count) {
        print_cell(out, &columns[index], cell, strlen(cell), index + 1 == count);
        if (index + 1 == count)
            fputc('\n', out);
    }
    ss_buffer_release(&table->cells);
}
