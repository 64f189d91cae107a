/* csv.h - a table read row by row, by column name, as its tool wrote it or as a spreadsheet saved it again.
 *
 * The header may come after a title, in any order and case. It decides the delimiter: comma, semicolon, tab or bar. */
#ifndef SS_READ_CSV_H
#define SS_READ_CSV_H

#include "model/trace.h"
#include "read/input.h"
#include "read/number.h"

enum { SS_COLUMN_REQUIRED = 1, SS_COLUMN_NUMBER = 2 };
enum { SS_CSV_MAX_COLUMNS = 16 };

typedef struct ss_csv_column {
    const char *name;
    unsigned flags;
    const char *other_name; /* another version's; may be NULL */
} ss_csv_column;

/* The columns that a reader wants; the calls below take an index into them. */
typedef struct ss_csv_layout {
    ss_csv_column columns[SS_CSV_MAX_COLUMNS];
} ss_csv_layout;

typedef struct ss_csv ss_csv;
typedef ss_status (*ss_csv_visit)(void *context, ss_csv *row, ss_error *err);

/* What reading found besides rows. Starts zeroed. */
typedef struct ss_csv_report {
    uint64_t stray_quotes; /* cells with a quote that was not escaped */
    uint64_t bad_rows;     /* see ss_csv_reject() */
    char first_bad[160];
    uint64_t long_numbers; /* of more digits than a spreadsheet keeps */
    bool has_late_digits;  /* in one of those */
    bool cut;
} ss_csv_report;

/* True when the start of a file has a header with every required column. */
bool ss_csv_recognise(const ss_csv_layout *layout, const char *head, size_t length);
/* Fails, naming the column, when it has a header with several of the columns but not a required one. */
ss_status ss_csv_check_columns(const ss_csv_layout *layout, const char *head, size_t length, ss_error *err);
/* Visits each whole row that is not empty. */
ss_status ss_csv_read(ss_input *input, const ss_csv_layout *layout, ss_csv_visit visit, void *context,
                      ss_csv_report *report, ss_error *err);

/* Without surrounding white space; "" when the file lacks the column. Valid during the visit. */
const char *ss_csv_text(const ss_csv *row, size_t column);
ss_number_kind ss_csv_number(const ss_csv *row, size_t column, uint32_t scale, int64_t *value);
/* Counts the row as unreadable because of this cell. */
void ss_csv_reject(ss_csv *row, size_t column);

/* Lost rows become flaws of the process. `file` names the table to the user. */
void ss_csv_add_flaws(const ss_csv_report *report, const char *file, ss_process *process);
/* Repairs become remarks. */
ss_status ss_csv_add_remarks(const ss_csv_report *report, const char *file, ss_trace *trace, ss_error *err);

#endif
