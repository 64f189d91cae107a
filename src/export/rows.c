#include "export/rows.h"

#include "base/put.h"
#include "base/utf8.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>

/* Valid UTF-8 without NUL, which ends a text for most readers of either format. */
static void put_valid(ss_buffer *out, const char *text, size_t length)
{
    size_t plain = 0;
    while (plain < length && text[plain] && (uint8_t)text[plain] < 0x80)
        plain++;
    ss_put(out, text, plain);
    for (size_t at = plain; at < length; at++) {
        size_t run = strnlen(text + at, length - at);
        ss_utf8_append_valid(out, text + at, run);
        at += run;
        if (at < length)
            ss_put_text(out, "\\x00");
    }
}

/* A formula gets an apostrophe in front. So does one that has apostrophes already, so removing one restores any text.
 */
static bool looks_like_formula(const char *text, size_t length)
{
    size_t at = 0;
    while (at < length && text[at] && strchr("' \t\r\n", text[at]))
        at++;
    return at < length && text[at] && strchr("=+-@", text[at]);
}

static void quote_csv(ss_buffer *out, const char *text, size_t length)
{
    bool is_formula = looks_like_formula(text, length);
    bool needs_quotes = is_formula;
    for (size_t i = 0; i < length && !needs_quotes; i++)
        needs_quotes = text[i] == ',' || text[i] == '"' || text[i] == ';' || (uint8_t)text[i] < ' ';
    if (!needs_quotes) {
        put_valid(out, text, length);
        return;
    }
    ss_put_text(out, is_formula ? "\"'" : "\"");
    for (const char *quote; (quote = memchr(text, '"', length)); text = quote + 1) {
        put_valid(out, text, (size_t)(quote - text));
        ss_put_text(out, "\"\"");
        length -= (size_t)(quote + 1 - text);
    }
    put_valid(out, text, length);
    ss_put_byte(out, '"');
}

static void check(ss_rows *rows, int result)
{
    if (result == SQLITE_OK || result == SQLITE_DONE || rows->status != SS_OK)
        return;
    int cause = result == SQLITE_FULL ? ENOSPC : 0;
    if (result == SQLITE_IOERR)
        sqlite3_file_control(rows->database, "main", SQLITE_FCNTL_LAST_ERRNO, &cause);
    rows->status = ss_fail(&rows->error, SS_ERR_IO, "cannot write %s: %s", rows->output->name,
                           cause ? strerror(cause) : sqlite3_errmsg(rows->database));
}

static void execute(ss_rows *rows, const char *sql)
{
    if (rows->status == SS_OK)
        check(rows, sqlite3_exec(rows->database, sql, NULL, NULL, NULL));
}

/* SQLite would replay an old journal into the new database. We do not delete it, because it may hold the user's data.
 */
static ss_status refuse_old_journal(const ss_output *output, const char *suffix, ss_error *err)
{
    char path[PATH_MAX + sizeof "-journal"];
    snprintf(path, sizeof path, "%s%s", output->target, suffix);
    struct stat facts;
    if (stat(path, &facts) != 0 || !facts.st_size)
        return SS_OK;
    return ss_fail(err, SS_ERR_IO, "%s%s exists, so that database is in use or was never closed; choose another name",
                   output->name, suffix);
}

ss_status ss_rows_open(ss_rows *rows, ss_output *output, bool is_database, ss_error *err)
{
    *rows = (ss_rows){.output = output, .is_database = is_database, .quote = is_database ? put_valid : quote_csv};
    if (!is_database)
        return SS_OK;
    if (!output->temporary[0] || output->gzip)
        return ss_fail(err, SS_ERR_USAGE, "a database needs an ordinary, uncompressed file, which %s is not",
                       output->name);
    SS_TRY(refuse_old_journal(output, "-wal", err));
    SS_TRY(refuse_old_journal(output, "-journal", err));
    /* With "./" in front, no name is taken for a URI. */
    ss_buffer_printf(&rows->text, "%s%s", output->temporary[0] == '/' ? "" : "./", output->temporary);
    check(rows, sqlite3_open_v2(ss_buffer_text(&rows->text), &rows->database,
                                SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
    execute(rows, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN"); /* the rename is the commit */
    return rows->status == SS_OK ? SS_OK : ss_rows_close(rows, SS_OK, err);
}

ss_status ss_rows_close(ss_rows *rows, ss_status status, ss_error *err)
{
    if (rows->is_database) {
        sqlite3_finalize(rows->insert);
        if (status == SS_OK)
            execute(rows, "COMMIT");
        sqlite3_close(rows->database);
    }
    rows->output->pending.failed |= rows->text.failed;
    ss_buffer_release(&rows->text);
    return status != SS_OK || rows->status == SS_OK ? status : ss_fail(err, rows->status, "%s", rows->error.message);
}

/* Returns the number of columns. For SQL each name is quoted and followed by its type. */
static int put_columns(ss_buffer *out, const char *columns, bool for_sql)
{
    int count = 0;
    for (const char *at = columns; *at; count++) {
        size_t length = strcspn(at, ",");
        int name = (int)((const char *)memrchr(at, ' ', length) - at);
        if (for_sql)
            ss_buffer_printf(out, "%s\"%.*s\"%.*s", count ? ", " : "", name, at, (int)length - name, at + name);
        else
            ss_buffer_printf(out, "%s%.*s", count ? "," : "", name, at);
        at += length + (at[length] == ',');
    }
    return count;
}

void ss_rows_table(ss_rows *rows, const char *name, const char *columns)
{
    if (!rows->is_database) {
        put_columns(&rows->output->pending, columns, false);
        ss_put_byte(&rows->output->pending, '\n');
        return;
    }
    sqlite3_finalize(rows->insert);
    rows->insert = NULL;
    rows->text.length = 0;
    ss_buffer_printf(&rows->text, "CREATE TABLE %s (", name);
    int count = put_columns(&rows->text, columns, true);
    ss_put_byte(&rows->text, ')');
    execute(rows, ss_buffer_text(&rows->text));
    rows->text.length = 0;
    ss_buffer_printf(&rows->text, "INSERT INTO %s VALUES (", name);
    while (count-- > 0)
        ss_put_text(&rows->text, count ? "?, " : "?)");
    if (rows->status == SS_OK)
        check(rows, sqlite3_prepare_v2(rows->database, ss_buffer_text(&rows->text), -1, &rows->insert, NULL));
}

/* Moves to the next cell. True in a CSV file, where the caller then appends it. */
static bool next_csv_cell(ss_rows *rows)
{
    if (rows->column++ && !rows->is_database)
        ss_put_byte(&rows->output->pending, ',');
    return !rows->is_database;
}

void ss_rows_null(ss_rows *rows)
{
    if (!next_csv_cell(rows) && rows->insert)
        sqlite3_bind_null(rows->insert, rows->column);
}

void ss_rows_int(ss_rows *rows, int64_t value)
{
    if (next_csv_cell(rows))
        ss_put_int(&rows->output->pending, value);
    else if (rows->insert)
        sqlite3_bind_int64(rows->insert, rows->column, value);
}

void ss_rows_count(ss_rows *rows, int64_t value)
{
    if (value < 0)
        ss_rows_null(rows);
    else
        ss_rows_int(rows, value);
}

static void bind_text(ss_rows *rows, const char *text, size_t length, sqlite3_destructor_type lifetime)
{
    if (rows->insert)
        check(rows, sqlite3_bind_text64(rows->insert, rows->column, text, length, lifetime, SQLITE_UTF8));
}

void ss_rows_text(ss_rows *rows, const char *text, size_t length)
{
    if (next_csv_cell(rows)) {
        quote_csv(&rows->output->pending, text, length);
        return;
    }
    rows->text.length = 0;
    put_valid(&rows->text, text, length);
    const char *valid = ss_buffer_text(&rows->text);
    bind_text(rows, valid, strlen(valid), SQLITE_TRANSIENT);
}

void ss_rows_string(ss_rows *rows, const char *text)
{
    ss_rows_text(rows, text, strlen(text));
}

void ss_rows_spelling(ss_rows *rows, ss_spellings *spellings, uint32_t id)
{
    ss_spelling spelling = ss_spell(spellings, id);
    if (!spelling.length) {
        ss_rows_null(rows);
        return;
    }
    if (next_csv_cell(rows))
        ss_put(&rows->output->pending, spelling.text, spelling.length);
    else
        bind_text(rows, spelling.text, spelling.length, SQLITE_STATIC);
}

bool ss_rows_end(ss_rows *rows)
{
    rows->column = 0;
    if (!rows->is_database) {
        ss_put_byte(&rows->output->pending, '\n');
        return ss_output_drain(rows->output);
    }
    if (rows->status == SS_OK) {
        check(rows, sqlite3_step(rows->insert));
        sqlite3_reset(rows->insert);
    }
    return rows->status == SS_OK;
}
