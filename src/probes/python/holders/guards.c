/* Conditions under which a container loses items, or stops gaining them. */
#include "base/names.h"
#include "capture/holder_note.h"
#include "probes/python/holders/reading.h"

#include <math.h>

enum { LONGEST_OPERAND = 128, FARTHEST_LINE = 40 };
enum { LOSES = 1, GAINS = 2, EMPTIED = 4 };

/* What is done to the container when a line's condition holds, and when it does not. */
typedef struct branches {
    unsigned then, otherwise;
} branches;

static bool gains_items(ss_mention it)
{
    const char *after = *it.end == '[' ? ss_bracket_end(it.end) : "";
    return ss_starts_with(it.end, ".append(") || ss_starts_with(it.end, ".add(") || ss_comes_after(it, "heappush(") ||
           (after[0] == '=' && after[1] != '=');
}

static bool is_emptied(const ss_reading *self, ss_mention it)
{
    ss_mention source = it;
    return ss_starts_with(it.end, ".clear(") || (ss_comes_after(it, "del ") && ss_starts_with(it.end, "[:]")) ||
           (ss_is_assigned(self, it) && !ss_next_mention(self, &source));
}

static unsigned changes_in(const ss_reading *self, size_t line, size_t end)
{
    unsigned changes = 0;
    for (; line < end; line++) {
        const char *text = self->source.lines.items[line].text;
        for (ss_mention it = {text, .end = text}; ss_next_mention(self, &it);)
            changes |= (ss_loses_items(self, it) ? LOSES : 0) | (gains_items(it) ? GAINS : 0) |
                       (is_emptied(self, it) ? EMPTIED : 0);
    }
    return changes;
}

static bool is_exit(const char *text)
{
    const char *colon = strrchr(text, ':');
    text = colon ? colon + 1 : text;
    return strcmp(text, "continue") == 0 ||
           (ss_starts_with(text, "return") && !ss_is_name_character(text[strlen("return")]));
}

/* The other branch is an `else`, or what follows an early exit. */
static branches branches_of(const ss_reading *self, size_t line)
{
    const ss_code_line *lines = self->source.lines.items;
    size_t count = self->source.lines.count;
    size_t end = ss_source_block_end(&self->source, line);
    size_t last = end - 1;
    while (last > line && !*lines[last].text)
        last--;
    size_t rest = end;
    if (end < count && lines[end].indent == lines[line].indent &&
        (ss_starts_with(lines[end].text, "else:") || ss_starts_with(lines[end].text, "elif")))
        rest = ss_source_block_end(&self->source, end);
    else if (is_exit(lines[last].text))
        while (rest < SS_MIN(count, end + FARTHEST_LINE) &&
               (lines[rest].indent >= lines[line].indent || !*lines[rest].text))
            rest++;
    return (branches){changes_in(self, line, end), changes_in(self, end, rest)};
}

static const char *operand_end(const char *at)
{
    while (*at && !strchr("<>=!:,", *at) && ss_nesting_change(*at) >= 0)
        at = ss_nesting_change(*at) ? ss_bracket_end(at) : at + 1;
    return at;
}

static const char *operand_start(const char *line, const char *at)
{
    for (int depth = 0; at > line; at--) {
        depth -= ss_nesting_change(at[-1]);
        if (depth < 0 || (!depth && strchr("<>=!:, ", at[-1])))
            break;
    }
    return at;
}

static const char *copy_operand(const char *start, const char *end, char text[LONGEST_OPERAND])
{
    snprintf(text, LONGEST_OPERAND, "%.*s", (int)(end - start), start);
    return text;
}

static int64_t length_between(const ss_reading *self, const char *start, const char *end)
{
    char text[LONGEST_OPERAND];
    return ss_read_length(self, copy_operand(start, end, text));
}

static const char *after_comparison(const char *sign)
{
    return sign + (sign[1] == '=' ? 2 : 1);
}

/* `sign` compares the length with the limit. A `while` that adds says how long the loop runs, which may be for good. */
static bool is_enforced(char sign, branches ways, bool is_loop)
{
    if (sign == '<' || sign == '!')
        return (ways.then & GAINS && !is_loop) || ways.otherwise & LOSES;
    return ways.then & LOSES || (ways.otherwise & GAINS && !is_loop);
}

/* "len(best)>5", "5<len(best)", "len(best)+1>5", "len(best)%100==0", or the excess in "len(best)-5". */
static int64_t tested_length(const ss_reading *self, ss_mention it, branches ways)
{
    bool is_loop = ss_starts_with(it.line, "while");
    const char *after = it.end + 1;
    const char *sign = operand_end(after);
    if (*after == '-' || *after == '%')
        return ways.then & LOSES || ways.otherwise & LOSES ? length_between(self, after + 1, sign) : 0;
    if (*sign && strchr("<>=!", *sign) && (after == sign || strchr("+*/", *after))) {
        int64_t length = is_enforced(*sign, ways, is_loop) ? ss_read_length(self, after_comparison(sign)) : 0;
        return length && after != sign && *after != '+' ? SS_COMPUTED_LIMIT : length;
    }
    sign = it.start - strlen("len(");
    sign -= sign > it.line && sign[-1] == '=';
    if (sign == it.line || !strchr("<>=", *--sign))
        return 0;
    char mirrored = *sign == '<' ? '>' : *sign == '>' ? '<' : '=';
    return is_enforced(mirrored, ways, is_loop) ? length_between(self, operand_start(it.line, sign), sign) : 0;
}

/* "for old in sorted(best)[5:]:" or "for old in list(best)[:-5]:", with items taken out beneath it. */
static int64_t length_left_by_loop(const ss_reading *self, ss_mention it)
{
    for (const char *at = it.end; (at = strchr(at, '[')); at++) {
        if (ss_starts_with(at, "[:-"))
            return ss_read_length(self, at + 3);
        if (ss_is_open_ended(at))
            return ss_read_length(self, at + 1);
    }
    return 0;
}

/* "if step%100==0:" that empties it, or "if step>=100:" that takes items out. It gains about an item per count. */
static int64_t counted_length(const ss_reading *self, const char *line, branches ways)
{
    const char *modulo = ways.then & EMPTIED ? strchr(line, '%') : NULL;
    const char *sign = ways.then & LOSES ? strchr(line, '>') : NULL;
    int64_t length = 0;
    if (modulo) {
        length = length_between(self, modulo + 1, operand_end(modulo + 1));
    } else if (sign) {
        char text[LONGEST_OPERAND];
        double count = ss_read_number(self, copy_operand(operand_start(line, sign), sign, text));
        length = ss_read_length(self, after_comparison(sign));
        length = count >= 1 && count == floor(count) && count <= (double)length ? length : 0;
    }
    return length == SS_COMPUTED_LIMIT ? 0 : length;
}

static bool starts_with_word(const char *text, const char *word)
{
    return ss_starts_with(text, word) && !ss_is_name_character(text[strlen(word)]);
}

int64_t ss_guarded_length(const ss_reading *self, size_t line)
{
    const char *text = self->source.lines.items[line].text;
    bool is_test = starts_with_word(text, "if") || starts_with_word(text, "elif") || starts_with_word(text, "while");
    if (!is_test && !strstr(text, self->name))
        return 0;
    branches ways = branches_of(self, line);
    int64_t length = 0;
    bool reads_length = false;
    bool reads_items = false;
    for (ss_mention it = {text, .end = text}; ss_next_mention(self, &it);) {
        int64_t found = 0;
        if (ss_comes_after(it, "len(") && *it.end == ')') {
            found = tested_length(self, it, ways);
            reads_length = true;
        } else if (starts_with_word(text, "for") && ways.then & LOSES) {
            found = length_left_by_loop(self, it);
        } else {
            reads_items |= *it.end == '[' || *it.end == ')' || ss_starts_with(it.end, ".values(");
        }
        length = SS_MAX(length, found);
    }
    if (length || reads_length || !is_test)
        return length;
    /* A budget of bytes or of age: "while window[0].time<now-60:". */
    if (reads_items && ways.then & LOSES && starts_with_word(text, "while") && strpbrk(text, "<>"))
        return SS_COMPUTED_LIMIT;
    return counted_length(self, text, ways);
}
