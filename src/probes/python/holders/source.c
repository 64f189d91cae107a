#include <Python.h>

#include "base/file.h"
#include "base/names.h"
#include "probes/python/holders/source.h"

#include <ctype.h>

enum { LARGEST_FILE = 1 << 20 };

bool ss_is_name_character(char character)
{
    return isalnum((uint8_t)character) || character == '_' || (uint8_t)character >= 0x80;
}

int ss_nesting_change(char character)
{
    return character ? (strchr("([{", character) != NULL) - (strchr(")]}", character) != NULL) : 0;
}

const char *ss_bracket_end(const char *bracket)
{
    const char *at = bracket + 1;
    for (int depth = 1; *at && depth; at++)
        depth += ss_nesting_change(*at);
    return at;
}

bool ss_is_open_ended(const char *bracket)
{
    const char *end = ss_bracket_end(bracket);
    return end - bracket > 2 && end[-1] == ']' && end[-2] == ':';
}

/* Returns the text after the string that opens at `at`. One that is never closed ends with its line. */
static const char *squeeze_string(const char *at, ss_buffer *out)
{
    const char *quotes = at;
    size_t width = at[1] == *at && at[2] == *at ? 3 : 1;
    ss_buffer_append_string(out, "'");
    for (at += width; *at && strncmp(at, quotes, width) != 0 && (*at != '\n' || width > 1); at++) {
        at += *at == '\\' && at[1];
        if (ss_is_name_character(*at))
            ss_buffer_append(out, at, 1);
    }
    ss_buffer_append_string(out, "'");
    return *at == *quotes ? at + width : at;
}

/* Returns the line break, or the NUL, that ends the statement. */
static const char *squeeze_statement(const char *at, ss_buffer *out)
{
    bool after_space = false;
    for (int depth = 0; *at && (*at != '\n' || depth > 0);) {
        bool is_space = *at == '#' || *at == '\\' || isspace((uint8_t)*at);
        if (*at == '#' || *at == '\\') {
            at += strcspn(at, "\n") + (*at == '\\' && strchr(at, '\n'));
        } else if (is_space) {
            at++;
        } else if (*at == '"' || *at == '\'') {
            at = squeeze_string(at, out);
        } else {
            if (after_space && out->length && ss_is_name_character((char)out->bytes[out->length - 1]) &&
                ss_is_name_character(*at))
                ss_buffer_append_string(out, " ");
            depth += ss_nesting_change(*at);
            ss_buffer_append(out, at++, 1);
        }
        after_space = is_space;
    }
    return at;
}

static bool split_statements(ss_source_file *source, const char *at)
{
    ss_buffer text = {0};
    bool fits = true;
    while (fits && *at) {
        text.length = 0;
        const char *end = squeeze_statement(at, &text);
        ss_code_line line = {ss_arena_strdup(&source->arena, ss_buffer_text(&text)), strspn(at, " \t")};
        fits = line.text && ss_vec_push(&source->lines, line);
        for (; fits && at < end; at++)
            fits = *at != '\n' || ss_vec_push(&source->lines, (ss_code_line){""});
        at += *at == '\n';
    }
    ss_buffer_release(&text);
    return fits;
}

/* IPython turns a cell that begins with %%time into one call, with the cell's text as a string in it. */
static void append_cell_line(const char *line, ss_buffer *out)
{
    static const char timed[] = "get_ipython().run_cell_magic('time', '', ";
    bool is_quoted = ss_starts_with(line, timed) && line[strlen(timed)];
    for (line += is_quoted ? strlen(timed) + 1 : 0; *line && *line != '\n'; line++) {
        char character = *line;
        if (is_quoted && character == '\\' && line[1])
            character = *++line == 'n' ? '\n' : *line == 't' ? '\t' : *line;
        ss_buffer_append(out, &character, 1);
    }
    ss_buffer_append_string(out, "\n");
}

/* A notebook's cell is in no file. IPython leaves it with linecache, as (size, time, lines, name). */
static void read_cell(const char *name, ss_buffer *out)
{
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "linecache");
    PyObject *cache = module && PyModule_Check(module) ? PyDict_GetItemString(PyModule_GetDict(module), "cache") : NULL;
    PyObject *entry = cache && PyDict_Check(cache) ? PyDict_GetItemString(cache, name) : NULL;
    PyObject *lines = entry && PyTuple_Check(entry) && PyTuple_GET_SIZE(entry) == 4 ? PyTuple_GET_ITEM(entry, 2) : NULL;
    for (Py_ssize_t i = 0; lines && PyList_Check(lines) && i < PyList_GET_SIZE(lines) && out->length < LARGEST_FILE;
         i++) {
        const char *line = PyUnicode_AsUTF8(PyList_GET_ITEM(lines, i));
        PyErr_Clear();
        append_cell_line(line ? line : "", out);
    }
}

void ss_source_read(ss_source_file *source, const char *path)
{
    if (strcmp(ss_buffer_text(&source->path), path) == 0)
        return;
    ss_source_release(source);
    ss_buffer_append_string(&source->path, path);
    ss_buffer bytes = {0};
    if (ss_ends_with(path, ".pyc") || ss_file_read(path, LARGEST_FILE, &bytes, NULL) != SS_OK) {
        bytes.length = 0;
        read_cell(path, &bytes);
    }
    if (!split_statements(source, ss_buffer_text(&bytes)))
        source->lines.count = 0;
    ss_buffer_release(&bytes);
}

size_t ss_source_block_end(const ss_source_file *source, size_t line)
{
    const ss_code_line *lines = source->lines.items;
    size_t end = line + 1;
    while (end < source->lines.count && (lines[end].indent > lines[line].indent || !*lines[end].text))
        end++;
    return end;
}

void ss_source_release(ss_source_file *source)
{
    ss_buffer_release(&source->path);
    ss_arena_release(&source->arena);
    ss_vec_release(&source->lines);
}
