/* A cut that takes several statements reads as one once its variables are written out: after "excess=len(best)-5",
 * "del best[:excess]" becomes "del best[:len(best)-5]". */
#include "base/names.h"
#include "probes/python/holders/reading.h"

enum { MOST_TEMPORARIES = 16, LONGEST_VALUE = 256 };

typedef struct temporary {
    const char *name, *value; /* the name ends at its "="; NULL for a free place */
    size_t length;
} temporary;

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (ss_is_name_character(text[length]))
        length++;
    return length;
}

static temporary *find(temporary *known, const char *name, size_t length)
{
    for (temporary *each = known; each < known + MOST_TEMPORARIES; each++)
        if (each->length == length && (!length || strncmp(each->name, name, length) == 0))
            return each;
    return NULL;
}

static bool is_assignment(const char *after_name)
{
    return after_name[0] == '=' && after_name[1] != '=';
}

static const char *write_out(ss_source_file *source, temporary *known, const char *line)
{
    ss_buffer out = {0};
    bool changed = false;
    for (const char *at = line; *at;) {
        size_t length = name_length(at);
        bool is_read = length && (at == line || !strchr(".'", at[-1])) && !is_assignment(at + length);
        bool is_unbound = ss_starts_with(line, "del ") && at == line + strlen("del ") && at[length] != '[';
        const temporary *found = is_read && !is_unbound ? find(known, at, length) : NULL;
        length += !length;
        ss_buffer_append(&out, found ? found->value : at, found ? strlen(found->value) : length);
        changed |= found != NULL;
        at += length;
    }
    const char *text = changed ? ss_arena_strdup(&source->arena, ss_buffer_text(&out)) : NULL;
    ss_buffer_release(&out);
    return text ? text : line;
}

static bool rebinds_container(const ss_reading *self, const char *line)
{
    return !self->is_attribute && ss_starts_with(line, self->name) && is_assignment(line + strlen(self->name));
}

static void learn(const ss_reading *self, temporary *known, const char *line)
{
    size_t length = name_length(line);
    if (!length || !is_assignment(line + length))
        return;
    temporary *place = find(known, line, length);
    if (place)
        *place = (temporary){0};
    const char *value = line + length + 1;
    ss_mention source = {line, .end = value};
    place = find(known, NULL, 0);
    if (place && !rebinds_container(self, line) && strlen(value) <= LONGEST_VALUE && ss_next_mention(self, &source))
        *place = (temporary){line, value, length};
}

void ss_inline_temporaries(ss_reading *self, size_t line, size_t end)
{
    ss_code_line *lines = self->source.lines.items;
    while (line < end) {
        temporary known[MOST_TEMPORARIES] = {0};
        size_t first = line;
        do {
            lines[line].text = write_out(&self->source, known, lines[line].text);
            learn(self, known, lines[line].text);
        } while (++line < end && !ss_starts_with(lines[line].text, "def "));
        /* In a loop, it may be rebuilt from what the last turn made of it: "ranked=sorted(best)", "best=ranked[:5]". */
        for (; first < line; first++)
            if (rebinds_container(self, lines[first].text))
                lines[first].text = write_out(&self->source, known, lines[first].text);
    }
}
