#include "read/csv/csv.h"

#include "read/json/scan.h"
#include "read/lookahead.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

enum { SPREADSHEET_DIGITS = 15, TOO_MANY_FOR_CHANCE = 10 };
enum { HEADER_SEARCH = 16 << 10, MAX_ROW = 16 << 20, LOOKAHEAD = 8, ABSENT = -1, END = -1 };

typedef struct header {
    char delimiter;
    size_t end; /* the offset of its line end */
    size_t cell_count;
    uint64_t line;
    int positions[SS_CSV_MAX_COLUMNS];
} header;

struct ss_csv {
    const ss_csv_layout *layout;
    ss_csv_report *report;
    ss_lookahead window;
    header header;
    /* Each column has its own mark, because a spreadsheet does not convert cells that it took for text. A mark is 0
     * until a number shows it. */
    char decimal_marks[SS_CSV_MAX_COLUMNS];
    uint64_t line, next_line;
    ss_buffer text; /* the row's cells, each with a NUL */
    SS_VEC(size_t) starts;
    ss_status status;
    ss_error *err;
};

/* Only ASCII letters and digits count, so "start_time (us)" is "Start Time(us)". */
static bool same_name(const uint8_t *at, const uint8_t *end, const char *name)
{
    for (;; at++, name++) {
        while (at < end && (*at >= 0x80 || !isalnum(*at)))
            at++;
        while (*name && !isalnum((unsigned char)*name))
            name++;
        if (at == end || !*name)
            return at == end && !*name;
        if (tolower(*at) != tolower((unsigned char)*name))
            return false;
    }
}

static bool names_column(const uint8_t *at, const uint8_t *end, const ss_csv_column *column)
{
    return same_name(at, end, column->name) || (column->other_name && same_name(at, end, column->other_name));
}

/* The first required column that is absent, or NULL. */
static const char *find_lacking(const ss_csv_layout *layout, const header *found)
{
    for (size_t i = 0; i < SS_CSV_MAX_COLUMNS; i++)
        if (layout->columns[i].flags & SS_COLUMN_REQUIRED && found->positions[i] == ABSENT)
            return layout->columns[i].name;
    return NULL;
}

static bool is_whole(const ss_csv_layout *layout, const header *found)
{
    return !find_lacking(layout, found);
}

static bool is_nearly_whole(const ss_csv_layout *layout, const header *found)
{
    enum { TOO_MANY_NAMES_FOR_CHANCE = 3 };
    size_t present = 0;
    for (size_t i = 0; i < SS_CSV_MAX_COLUMNS; i++)
        present += found->positions[i] != ABSENT;
    return present >= TOO_MANY_NAMES_FOR_CHANCE && !is_whole(layout, found);
}

static void match_header(const ss_csv_layout *layout, const uint8_t *at, const uint8_t *end, header *found)
{
    for (size_t i = 0; i < SS_CSV_MAX_COLUMNS; i++)
        found->positions[i] = ABSENT;
    for (found->cell_count = 0; at < end; found->cell_count++) {
        const uint8_t *delimiter = memchr(at, found->delimiter, (size_t)(end - at));
        for (size_t i = 0; i < SS_CSV_MAX_COLUMNS && layout->columns[i].name; i++)
            if (found->positions[i] == ABSENT && names_column(at, delimiter ? delimiter : end, &layout->columns[i]))
                found->positions[i] = (int)found->cell_count;
        at = delimiter ? delimiter + 1 : end;
    }
}

static bool find_header(const ss_csv_layout *layout, const uint8_t *head, size_t length,
                        bool (*fits)(const ss_csv_layout *, const header *), header *found)
{
    length = SS_MIN(length, (size_t)HEADER_SEARCH);
    found->line = 1;
    for (size_t start = 0; start < length; start = found->end + 1) {
        found->end = start;
        while (found->end < length && head[found->end] != '\n' && head[found->end] != '\r')
            found->end++;
        for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
            found->delimiter = *delimiter;
            match_header(layout, head + start, head + found->end, found);
            if (fits(layout, found))
                return true;
        }
        found->line += found->end < length && head[found->end] == '\n';
    }
    return false;
}

bool ss_csv_recognise(const ss_csv_layout *layout, const char *head, size_t length)
{
    header found;
    const char *first = head + strspn(head, "[ \t\r\n");
    if (*first == '{') /* JSON, whose many short lines would each be tried as the header */
        return false;
    return find_header(layout, (const uint8_t *)head, length, is_whole, &found);
}

ss_status ss_csv_check_columns(const ss_csv_layout *layout, const char *head, size_t length, ss_error *err)
{
    header found;
    if (!find_header(layout, (const uint8_t *)head, length, is_nearly_whole, &found))
        return SS_OK;
    return ss_fail(err, SS_ERR_FORMAT, "the table lacks the column \"%s\"", find_lacking(layout, &found));
}

static void refill(ss_csv *csv)
{
    if (csv->text.length > MAX_ROW)
        csv->status =
            ss_fail(csv->err, SS_ERR_LIMIT, "the row at line %" PRIu64 " is longer than %d MiB; is a quote left open?",
                    csv->line, MAX_ROW >> 20);
    else
        csv->status = ss_lookahead_fill(&csv->window, LOOKAHEAD, csv->err);
}

/* The byte `ahead` places on, or END. A failure ends the text and stays in `status`. */
static inline int peek(ss_csv *csv, size_t ahead)
{
    if (SS_LIKELY(ss_lookahead_left(&csv->window) > ahead))
        return csv->window.at[ahead];
    if (csv->status == SS_OK)
        refill(csv);
    return ss_lookahead_left(&csv->window) > ahead ? csv->window.at[ahead] : END;
}

static bool ends_cell(const ss_csv *csv, int c)
{
    return c == csv->header.delimiter || c == '\n' || c == '\r' || c == END;
}

/* How many of the next 8 bytes come before `stop`, a NUL, a line end or one of the characters between those two. */
static inline unsigned plain_length(const uint8_t *at, char stop)
{
    const uint64_t ones = 0x0101010101010101U;
    uint64_t word = ss_load_word((const char *)at);
    uint64_t found = (((word ^ ones * (uint8_t)stop) - ones) | (word - ones * ('\r' + 1))) & ~word & ones * 0x80;
    return found ? (unsigned)__builtin_ctzll(found) / 8 : 8;
}

/* Copies text up to `stop`, a line end or a NUL, and returns that byte, or END. */
SS_INLINE int copy_until(ss_csv *csv, char stop)
{
    ss_lookahead *window = &csv->window;
    ss_buffer *text = &csv->text;
    for (;;) {
        size_t room = ss_lookahead_left(window) + SS_LOOKAHEAD_PADDING;
        if (SS_UNLIKELY(text->capacity - text->length < room) && !ss_buffer_reserve(text, room))
            return END;
        const uint8_t *at = window->at;
        uint8_t *out = text->bytes + text->length;
        for (unsigned plain = 8; plain == 8; at += plain, out += plain) {
            memcpy(out, at, 8);
            plain = plain_length(at, stop);
        }
        bool is_found = *at == (uint8_t)stop || *at == '\n' || *at == '\r' || !*at;
        text->length += (size_t)(at - window->at) + !is_found;
        window->at = at + !is_found;
        if (SS_LIKELY(is_found && at < window->end))
            return *at;
        if (peek(csv, 0) == END)
            return END;
    }
}

static void copy_byte(ss_csv *csv)
{
    uint8_t byte = *csv->window.at++;
    csv->next_line += byte == '\n';
    ss_buffer_append(&csv->text, byte ? &byte : (const uint8_t *)"\\x00", byte ? 1 : 4);
}

/* Whether the next quote closes the cell. Blanks may follow it. */
static bool quote_closes(ss_csv *csv)
{
    size_t ahead = 1;
    while (ahead < LOOKAHEAD - 1 && !ends_cell(csv, peek(csv, ahead)) && isblank(peek(csv, ahead)))
        ahead++;
    return ends_cell(csv, peek(csv, ahead));
}

/* Whether a quote and a delimiter look like the middle of a sentence, as in: said "a", then "b". */
static bool prose_goes_on(ss_csv *csv)
{
    return peek(csv, 1) == csv->header.delimiter && (peek(csv, 2) == ' ' || peek(csv, 2) == '"');
}

/* A quote that neither closes the cell nor is doubled shows that the writer escapes nothing. The cell's later quotes
 * are then taken literally. False when the file ends inside the cell. */
static bool read_quoted(ss_csv *csv)
{
    bool stray = false;
    csv->window.at++;
    for (int c; (c = copy_until(csv, '"')) != END; copy_byte(csv)) {
        if (c != '"')
            continue;
        if (quote_closes(csv) && !(stray && prose_goes_on(csv))) {
            csv->window.at++;
            return true;
        }
        if (!stray && peek(csv, 1) == '"') {
            csv->window.at++;
        } else if (!stray) {
            stray = true;
            csv->report->stray_quotes++;
        }
    }
    return false;
}

static inline bool is_space(uint8_t byte)
{
    return SS_UNLIKELY(byte <= ' ') && isspace(byte);
}

static inline void finish_cell(ss_csv *csv)
{
    size_t *start = ss_vec_last(&csv->starts);
    ss_buffer *text = &csv->text;
    while (text->length > *start && is_space(text->bytes[text->length - 1]))
        text->length--;
    while (*start < text->length && is_space(text->bytes[*start]))
        ++*start;
    if (SS_LIKELY(text->length < text->capacity) || ss_buffer_reserve(text, 1))
        text->bytes[text->length++] = 0;
}

/* False when the file stops inside the row. */
static bool read_row(ss_csv *csv)
{
    csv->text.length = csv->starts.count = 0;
    csv->line = csv->next_line;
    for (;;) {
        if (!ss_vec_push(&csv->starts, csv->text.length) || csv->text.failed) {
            csv->status = ss_fail_nomem(csv->err);
            return false;
        }
        while (peek(csv, 0) == ' ')
            csv->window.at++;
        if (peek(csv, 0) == '"' && !read_quoted(csv))
            return false;
        int c;
        while ((c = copy_until(csv, csv->header.delimiter)) == 0)
            copy_byte(csv);
        finish_cell(csv);
        if (c == END)
            return csv->starts.count >= csv->header.cell_count || csv->text.length == csv->starts.count;
        csv->window.at++;
        csv->next_line += c == '\n' || (c == '\r' && peek(csv, 0) != '\n');
        if (c != csv->header.delimiter)
            return true;
    }
}

/* Learns the decimal marks, and notes whether a spreadsheet has kept only 15 digits, which a timestamp exceeds. */
static void study_numbers(ss_csv *csv)
{
    for (size_t i = 0; i < SS_CSV_MAX_COLUMNS && csv->layout->columns[i].name; i++) {
        if (!(csv->layout->columns[i].flags & SS_COLUMN_NUMBER))
            continue;
        const char *text = ss_csv_text(csv, i);
        size_t digits = 0;
        while (text[digits] >= '0' && text[digits] <= '9')
            digits++;
        if (!csv->decimal_marks[i] && text[digits] && !isalpha((unsigned char)text[digits]))
            csv->decimal_marks[i] = ss_number_decimal_mark(text);
        if (digits <= SPREADSHEET_DIGITS || csv->report->has_late_digits)
            continue;
        const char *rest = text + SPREADSHEET_DIGITS;
        csv->report->long_numbers++;
        csv->report->has_late_digits = rest[strspn(rest, "0.,")] != 0;
    }
}

/* The first rows may not show the decimal mark. So all the rows in the window are studied before any is visited. */
static void preview(ss_csv *csv)
{
    ss_lookahead start = csv->window;
    ss_csv_report report = *csv->report;
    csv->window.drained = true;
    while (peek(csv, 0) != END && read_row(csv) && peek(csv, 0) != END && !csv->text.failed)
        study_numbers(csv);
    csv->window = start;
    *csv->report = report;
}

static ss_status read_rows(ss_csv *csv, ss_csv_visit visit, void *context)
{
    SS_TRY(ss_lookahead_fill(&csv->window, HEADER_SEARCH, csv->err));
    if (!find_header(csv->layout, csv->window.at, ss_lookahead_left(&csv->window), is_whole, &csv->header))
        return ss_fail(csv->err, SS_ERR_FORMAT, "the table has no header with the columns that its tool writes");
    csv->window.at += csv->header.end;
    preview(csv);
    csv->next_line = csv->header.line;
    while (peek(csv, 0) != END) {
        bool whole = read_row(csv);
        SS_TRY(csv->text.failed ? ss_fail_nomem(csv->err) : csv->status);
        csv->report->cut |= !whole;
        if (!whole || csv->text.length == csv->starts.count)
            continue;
        study_numbers(csv);
        SS_TRY(visit(context, csv, csv->err));
    }
    csv->report->cut |= ss_input_flaw(csv->window.input) != NULL;
    return csv->status;
}

ss_status ss_csv_read(ss_input *input, const ss_csv_layout *layout, ss_csv_visit visit, void *context,
                      ss_csv_report *report, ss_error *err)
{
    ss_csv csv = {.layout = layout, .report = report, .window = {.input = input}, .err = err};
    ss_status status = read_rows(&csv, visit, context);
    ss_lookahead_release(&csv.window);
    ss_buffer_release(&csv.text);
    ss_vec_release(&csv.starts);
    return status;
}

const char *ss_csv_text(const ss_csv *row, size_t column)
{
    int position = row->header.positions[column];
    if (position == ABSENT || (size_t)position >= row->starts.count)
        return "";
    return (const char *)row->text.bytes + row->starts.items[position];
}

static char decimal_mark_of(const ss_csv *row, size_t column)
{
    if (row->decimal_marks[column])
        return row->decimal_marks[column];
    bool semicolons = row->header.delimiter == ';' && strchr(ss_csv_text(row, column), ',');
    return semicolons || memchr(row->decimal_marks, ',', sizeof row->decimal_marks) ? ',' : '.';
}

ss_number_kind ss_csv_number(const ss_csv *row, size_t column, uint32_t scale, int64_t *value)
{
    return ss_number_parse(ss_csv_text(row, column), decimal_mark_of(row, column), scale, value);
}

void ss_csv_reject(ss_csv *row, size_t column)
{
    if (!row->report->bad_rows++)
        snprintf(row->report->first_bad, sizeof row->report->first_bad, "line %" PRIu64 ", where %s is \"%.60s\"",
                 row->line, row->layout->columns[column].name, ss_csv_text(row, column));
}

void ss_csv_add_flaws(const ss_csv_report *report, const char *file, ss_process *process)
{
    if (report->cut)
        ss_process_add_flaw(process, "%s is cut short", file);
    if (report->bad_rows)
        ss_process_add_flaw(process, "%" PRIu64 " row%s of %s could not be read, first at %s", report->bad_rows,
                            report->bad_rows == 1 ? "" : "s", file, report->first_bad);
}

ss_status ss_csv_add_remarks(const ss_csv_report *report, const char *file, ss_trace *trace, ss_error *err)
{
    if (report->long_numbers >= TOO_MANY_FOR_CHANCE && !report->has_late_digits)
        SS_TRY(ss_trace_add_remark(trace, err,
                                   "%s: the times have only %d digits, as when a spreadsheet has saved them, so they "
                                   "are good to 10 us",
                                   file, SPREADSHEET_DIGITS));
    if (!report->stray_quotes)
        return SS_OK;
    return ss_trace_add_remark(trace, err, "%s: repaired %" PRIu64 " cell%s with unescaped quotes", file,
                               report->stray_quotes, report->stray_quotes == 1 ? "" : "s");
}
