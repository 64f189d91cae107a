#include "analyze/redact/aliases.h"

#include "analyze/redact/vocabulary.h"

enum { SHORTEST_NAME = 2, LONGEST_NAME = 255 };

ss_aliases *ss_aliases_create(void)
{
    ss_aliases *aliases = calloc(1, sizeof *aliases);
    if (aliases)
        *aliases = (ss_aliases){.lock = PTHREAD_MUTEX_INITIALIZER, .holders = 1};
    return aliases;
}

ss_aliases *ss_aliases_hold(ss_aliases *aliases)
{
    aliases->holders++;
    return aliases;
}

void ss_aliases_release(ss_aliases *aliases)
{
    if (!aliases || --aliases->holders)
        return;
    for (size_t kind = 0; kind < SS_ALIAS_KIND_COUNT; kind++)
        ss_names_release(&aliases->texts[kind]);
    ss_names_release(&aliases->private_names);
    ss_vec_release(&aliases->hosts);
    free(aliases);
}

/* Names of files spell a host with underscores for its dots and dashes, and in any case. */
static char plain_letter(char letter)
{
    return (char)(ss_is_alphanumeric(letter) || letter & 0x80 ? ss_to_lower(letter) : '_');
}

static bool add_name(ss_aliases *aliases, ss_word name, ss_name host)
{
    if (name.length < SHORTEST_NAME || name.length > LONGEST_NAME || ss_is_common_word(name))
        return true;
    char plain[LONGEST_NAME];
    for (size_t i = 0; i < name.length; i++)
        plain[i] = plain_letter(name.text[i]);
    aliases->longest_name = SS_MAX(aliases->longest_name, name.length);
    ss_name id = ss_names_intern(&aliases->private_names, plain, name.length);
    return id && (id <= aliases->hosts.count || ss_vec_push(&aliases->hosts, host));
}

static bool add_owners(ss_aliases *aliases, const char *text)
{
    static const char *const homes[] = {"/home/", "/homes/", "/Users/", "/users/", "\\Users\\", "/torchinductor_"};
    bool fits = true;
    for (size_t i = 0; i < SS_COUNT(homes); i++) {
        for (const char *at = text; (at = strstr(at, homes[i]));) {
            at += strlen(homes[i]);
            fits &= add_name(aliases, (ss_word){at, strcspn(at, "/\\: \t\n\"'`,;()[]{}<>|")}, 0);
        }
    }
    return fits;
}

static bool learn_process(ss_aliases *aliases, const ss_process *process)
{
    const char *host = process->host;
    const char *user = getenv("USER");
    ss_name number = ss_names_intern_string(&aliases->texts[SS_ALIAS_HOST], host);
    bool fits = (number || !*host) && add_name(aliases, ss_whole_text(host), number) &&
                add_name(aliases, ss_whole_text(user ? user : ""), 0);
    if (!ss_is_digit(*host))
        fits &= add_name(aliases, (ss_word){host, strcspn(host, ".")}, number);
    SS_VEC_EACH (const ss_property, property, &process->properties)
        fits &= add_owners(aliases, property->value);
    for (ss_name name = 1; name <= process->names.entries.count; name++)
        fits &= add_owners(aliases, ss_text(process, name));
    return fits;
}

bool ss_aliases_learn(ss_aliases *aliases, const ss_trace *trace)
{
    for (size_t i = 0; i < trace->processes.count; i++)
        if (!learn_process(aliases, trace->processes.items[i]))
            return false;
    return true;
}

void ss_append_alias(ss_aliases *aliases, ss_alias_kind kind, ss_word text, ss_buffer *out)
{
    static const char *const prefixes[SS_ALIAS_KIND_COUNT] = {"host", "label", "key"};
    if (!text.length)
        return;
    pthread_mutex_lock(&aliases->lock);
    ss_name number = ss_names_intern(&aliases->texts[kind], text.text, text.length);
    pthread_mutex_unlock(&aliases->lock);
    out->failed |= !number;
    ss_buffer_printf(out, "%s%u", prefixes[kind], number);
}

/* "ada" stands by itself in ada_train, ada2 and AdaNet, but not in adam. Nor does "gpu7" in gpu70. */
static bool is_break(ss_word text, size_t at)
{
    if (!at || at == text.length)
        return true;
    char before = text.text[at - 1];
    char after = text.text[at];
    return !ss_is_alphanumeric(before) || !ss_is_alphanumeric(after) || ss_is_digit(before) != ss_is_digit(after) ||
           (ss_is_lower(before) && ss_is_upper(after));
}

/* The longest that begins at `at`, or 0. */
static ss_name find_name(const ss_aliases *aliases, ss_word text, size_t at)
{
    char plain[LONGEST_NAME];
    ss_name longest = 0;
    for (size_t length = 1; length <= SS_MIN(aliases->longest_name, text.length - at); length++) {
        plain[length - 1] = plain_letter(text.text[at + length - 1]);
        ss_name found = is_break(text, at + length) ? ss_names_find(&aliases->private_names, plain, length) : 0;
        longest = found ? found : longest;
    }
    return longest;
}

void ss_append_without_names(const ss_aliases *aliases, ss_word text, ss_buffer *out)
{
    for (size_t at = 0; at < text.length;) {
        ss_name name = is_break(text, at) ? find_name(aliases, text, at) : 0;
        if (!name)
            ss_buffer_append(out, text.text + at, 1);
        else if (aliases->hosts.items[name - 1])
            ss_buffer_printf(out, "host%u", aliases->hosts.items[name - 1]);
        else
            ss_buffer_append_string(out, "user");
        at += name ? ss_names_length(&aliases->private_names, name) : 1;
    }
}
