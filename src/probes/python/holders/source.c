#include "probes/python/holders/source.h"

#include "base/file.h"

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

void ss_source_read(ss_source_file *source, const char *path)
{
    if (strcmp(ss_buffer_text(&source->path), path) == 0)
        return;
    ss_source_release(source);
    ss_buffer_append_string(&source->path, path);
    if (ss_file_read(path, LARGEST_FILE, &source->bytes, NULL) != SS_OK || !*ss_buffer_text(&source->bytes))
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
