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

static void squeeze(char *line)
{
    char *out = line;
    for (const char *at = line; *at && *at != '#'; at++)
        if (!isspace((uint8_t)*at) || (out > line && ss_is_name_character(out[-1]) && ss_is_name_character(at[1])))
            *out++ = isspace((uint8_t)*at) ? ' ' : *at;
    *out = '\0';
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
    if (ss_file_read(path, LARGEST_FILE, &source->bytes, NULL) != SS_OK) {
        source->bytes.length = 0;
        read_cell(path, &source->bytes);
    }
    if (!*ss_buffer_text(&source->bytes))
        return;
    char *rest = (char *)source->bytes.bytes;
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (!ss_vec_push(&source->lines, (ss_code_line){line, strspn(line, " \t")}))
            return;
        squeeze(line);
    }
}

size_t ss_source_block_end(const ss_source_file *source, size_t line)
{
    const ss_code_line *lines = source->lines.items;
    size_t end = line + 1;
    while (end < source->lines.count &&
           (lines[end].indent > lines[line].indent || !*lines[end].text || *lines[end].text == ')'))
        end++;
    return end;
}

void ss_source_release(ss_source_file *source)
{
    ss_buffer_release(&source->path);
    ss_buffer_release(&source->bytes);
    ss_vec_release(&source->lines);
}
