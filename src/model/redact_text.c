#include "model/redact_text.h"

#include "model/stack.h"

#include <ctype.h>

static const char *base_name(const char *path)
{
    const char *base = path;
    for (const char *at = path; *at; at++)
        if ((*at == '/' || *at == '\\') && at[1])
            base = at + 1;
    return base;
}

static void strip_file(ss_redactor *self, const char *file, size_t length)
{
    static const char *const libraries[] = {"site-packages/", "dist-packages/", "/lib/python3.", "/lib64/python3."};
    self->path.length = 0;
    ss_buffer_append(&self->path, file, length);
    const char *path = ss_buffer_text(&self->path);
    if (ss_ends_with(path, "/")) {
        ss_buffer_append_string(&self->stripped, "folder/");
        return;
    }
    if (ss_is_user_file(self->process, path)) {
        ss_buffer_append_string(&self->stripped, base_name(path));
        return;
    }
    const char *inside = NULL;
    for (size_t i = 0; !inside && i < SS_COUNT(libraries); i++)
        inside = strstr(path, libraries[i]);
    if (inside)
        ss_buffer_append_string(&self->stripped, inside);
    else if (base_name(path) == path || ss_starts_with(path, "torch/") || ss_starts_with(path, "torch_npu/"))
        ss_buffer_append_string(&self->stripped, path);
    else
        ss_buffer_printf(&self->stripped, "site-packages/%s", base_name(path));
}

/* The length of the file in "file(12): function"; 0 for any other text. */
static size_t frame_file_length(const char *text)
{
    const char *close = strstr(text, "): ");
    const char *open = close;
    while (open && open > text && isdigit((uint8_t)open[-1]))
        open--;
    return open && open < close && open > text && open[-1] == '(' ? (size_t)(open - 1 - text) : 0;
}

static const char path_ends[] = " \t\n\"'`,;()[]{}<>|";

/* Other text has slashes too, as "train/loss" does, so inside a word only a well-known top folder begins a path. */
static bool is_top_folder(const char *name)
{
    static const char *const tops[] = {"home/", "Users/", "tmp/", "mnt/", "root/", "scratch/", "opt/", "usr/", "var/"};
    for (size_t i = 0; i < SS_COUNT(tops); i++)
        if (ss_starts_with(name, tops[i]) &&
            memchr(name + strlen(tops[i]), '/', strcspn(name + strlen(tops[i]), path_ends)))
            return true;
    return false;
}

static bool starts_path(const char *text, size_t at)
{
    const char *here = text + at;
    if (at && !strchr(" \t\n\"'`=:;,([{<>#|@", here[-1]))
        return here[0] == '/' && (strchr("_-", here[-1]) || is_top_folder(here + 1));
    if (isalpha((uint8_t)here[0]) && here[1] == ':' && (here[2] == '\\' || (here[2] == '/' && here[3] != '/')))
        return true;
    if (ss_starts_with(here, "\\\\") || ss_starts_with(here, "home/") || ss_starts_with(here, "Users/"))
        return true;
    here += *here == '~' ? strcspn(here, "/ \t\n") : SS_MIN(strspn(here, "."), (size_t)2);
    return here[0] == '/' && here[1] && !isspace((uint8_t)here[1]);
}

/* A space or a bracket ends a path unless it goes on to another folder, as in "/data/my runs (old)/a.bin". */
static size_t path_length(const char *path)
{
    enum { MOST_WORDS_IN_A_FOLDER = 3 };
    size_t length = strcspn(path, path_ends);
    size_t end = length;
    for (int words = 1; words < MOST_WORDS_IN_A_FOLDER && path[end] && strchr(" ,()[]", path[end]); words++) {
        size_t gap = strspn(path + end, " ,()[]");
        bool closes_bracket = strchr(")]", path[end + gap - 1]);
        if (ss_starts_with(path + end, ", ") || (!closes_bracket && starts_path(path, end + gap)))
            break;
        size_t word = strcspn(path + end + gap, path_ends);
        bool goes_on = memchr(path + end + gap, '/', word);
        end += gap + word;
        if (goes_on) {
            length = end;
            words = 0;
        }
    }
    return length;
}

static bool is_in_name(char letter)
{
    return isalnum((uint8_t)letter) || letter == '_';
}

void ss_redactor_add_user(ss_redactor *redactor, const char *name, size_t length)
{
    if (length && !(length == strlen("root") && ss_starts_with(name, "root")))
        ss_names_intern(&redactor->users, name, length);
}

void ss_redactor_learn_users(ss_redactor *redactor, const char *text)
{
    static const char *const homes[] = {"/home/", "/homes/", "/Users/", "/users/", "\\Users\\"};
    for (size_t i = 0; i < SS_COUNT(homes); i++) {
        for (const char *at = text; (at = strstr(at, homes[i]));) {
            at += strlen(homes[i]);
            ss_redactor_add_user(redactor, at, strcspn(at, "/\\: \t\n\"'`,;()[]{}<>|"));
        }
    }
}

/* Only as a word by itself, so that a user called max leaves aten::max and max.py alone. */
static size_t match_user(const ss_redactor *self, const char *text, size_t at)
{
    if (at && (is_in_name(text[at - 1]) || text[at - 1] == '.' || (at > 1 && ss_starts_with(text + at - 2, "::"))))
        return 0;
    for (ss_name user = 1; user <= self->users.entries.count; user++) {
        size_t length = ss_names_length(&self->users, user);
        if (!ss_starts_with(text + at, ss_names_text(&self->users, user)))
            continue;
        const char *after = text + at + length;
        if (!is_in_name(after[*after == '.']))
            return length;
    }
    return 0;
}

/* A process's folder, and so its id, spells the host with underscores for dots and dashes. */
static bool spells_host(const char *text, const char *host, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (tolower((uint8_t)text[i]) != tolower((uint8_t)host[i]) && (text[i] != '_' || isalnum((uint8_t)host[i])))
            return false;
    return true;
}

static size_t match_host(const char *text, const char *host)
{
    size_t lengths[] = {strlen(host), isdigit((uint8_t)*host) ? 0 : strcspn(host, ".")};
    for (size_t i = 0; i < SS_COUNT(lengths); i++)
        if (lengths[i] && spells_host(text, host, lengths[i]) && !isalnum((uint8_t)text[lengths[i]]))
            return lengths[i];
    return 0;
}

static const char *replace_names(ss_redactor *self, bool users_too)
{
    const char *text = ss_buffer_text(&self->stripped);
    self->result.length = 0;
    self->result.failed |= self->stripped.failed || self->path.failed || self->users.out_of_memory;
    for (size_t at = 0; !self->result.failed && at < self->stripped.length;) {
        size_t longest = 0;
        ss_name found = 0;
        for (ss_name host = 1; (!at || !isalnum((uint8_t)text[at - 1])) && host <= self->hosts.entries.count; host++) {
            size_t length = match_host(text + at, ss_names_text(&self->hosts, host));
            found = length > longest ? host : found;
            longest = SS_MAX(longest, length);
        }
        size_t user = users_too && !found ? match_user(self, text, at) : 0;
        if (found)
            ss_buffer_printf(&self->result, "host%u", found);
        else if (user)
            ss_buffer_append_string(&self->result, "user");
        else
            ss_buffer_append(&self->result, text + at, 1);
        at += SS_MAX(longest + user, (size_t)1);
    }
    self->stripped.length = 0;
    return ss_buffer_text(&self->result);
}

const char *ss_redact_file(ss_redactor *redactor, const char *file)
{
    strip_file(redactor, file, strlen(file));
    return replace_names(redactor, false);
}

const char *ss_redact_text(ss_redactor *redactor, const char *text, size_t length)
{
    ss_redactor_learn_users(redactor, text);
    size_t at = frame_file_length(text);
    if (at)
        strip_file(redactor, text, at);
    while (at < length) {
        size_t path = starts_path(text, at) ? path_length(text + at) : 0;
        if (path)
            strip_file(redactor, text + at, path);
        else
            ss_buffer_append(&redactor->stripped, text + at, 1);
        at += path ? path : 1;
    }
    return replace_names(redactor, true);
}

void ss_redactor_release(ss_redactor *redactor)
{
    ss_names_release(&redactor->hosts);
    ss_names_release(&redactor->users);
    ss_buffer_release(&redactor->path);
    ss_buffer_release(&redactor->stripped);
    ss_buffer_release(&redactor->result);
}
