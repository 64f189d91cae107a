/* The dump as SQLite. */
#include "read/memscope/dump.h"

#include <stdio.h>

static ss_status explain_absence(ss_dump *dump, sqlite3 *database, ss_error *err)
{
    if (sqlite3_errcode(database) != SQLITE_ERROR)
        return ss_fail(err, SS_ERR_FORMAT, "cannot read the database: %s", sqlite3_errmsg(database));
    dump->load->unrelated = true;
    return ss_fail(
        err, SS_ERR_FORMAT,
        "the database has no table memscope_dump; if it is torch_npu.profiler's, name the folder that holds it");
}

static void read_cells(sqlite3_stmt *rows, const int *positions, ss_dump_cells *cells)
{
    for (size_t i = 0; i < SS_DUMP_COLUMNS; i++) {
        cells->text[i] = positions[i] < 0 ? "" : ss_database_text(rows, positions[i]);
        cells->numbers[i] = SS_UNKNOWN;
        if (ss_dump_layout.columns[i].flags & SS_COLUMN_NUMBER)
            ss_number_parse(cells->text[i], '.', 1, &cells->numbers[i]);
    }
}

static int find_column(sqlite3_stmt *rows, const char *name)
{
    int position = name ? sqlite3_column_count(rows) - 1 : SS_UNKNOWN;
    while (position >= 0 && sqlite3_stricmp(sqlite3_column_name(rows, position), name) != 0)
        position--;
    return position;
}

static ss_status read_rows(ss_dump *dump, sqlite3_stmt *rows, ss_error *err)
{
    ss_csv_report *report = dump->report;
    int positions[SS_DUMP_COLUMNS];
    for (size_t i = 0; i < SS_DUMP_COLUMNS; i++) {
        positions[i] = find_column(rows, ss_dump_layout.columns[i].name);
        if (positions[i] < 0)
            positions[i] = find_column(rows, ss_dump_layout.columns[i].other_name);
    }
    int code;
    for (size_t number = 1; (code = sqlite3_step(rows)) == SQLITE_ROW; number++) {
        ss_dump_cells cells = {0};
        int bad;
        read_cells(rows, positions, &cells);
        SS_TRY(ss_dump_add_row(dump, &cells, &bad, err));
        if (bad >= 0 && !report->bad_rows++)
            snprintf(report->first_bad, sizeof report->first_bad, "row %zu, where %s is \"%.60s\"", number,
                     ss_dump_layout.columns[bad].name, cells.text[bad]);
    }
    report->cut |= code != SQLITE_DONE;
    return SS_OK;
}

ss_status ss_dump_read_database(void *dump, sqlite3 *database, ss_error *err)
{
    sqlite3_stmt *rows = ss_database_query(database, "SELECT * FROM memscope_dump");
    if (!rows)
        rows = ss_database_query(database, "SELECT * FROM leaks_dump");
    ss_status status = rows ? read_rows(dump, rows, err) : explain_absence(dump, database, err);
    sqlite3_finalize(rows);
    return status;
}
