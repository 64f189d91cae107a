#include "base/secrets.h"

#include "base/secret_names.h"
#include "base/vec.h"
#include "base/words.h"

/* No rule looks further ahead than this without hiding what it saw, so the time is linear. */
enum { LOOKAHEAD = 2048 };

typedef struct stretch {
    size_t begin, end; /* empty when nothing was found */
} stretch;

typedef struct scan {
    const char *text;
    size_t length;
    bool has_arguments, is_data;
    size_t argument; /* where the current one began */
    bool in_script;  /* it follows -c, so it has many words */
} scan;

static char letter(const scan *self, size_t at)
{
    return (char)(at < self->length ? self->text[at] : 0);
}

static bool is_one_of(const scan *self, size_t at, const char *letters)
{
    return letter(self, at) && strchr(letters, letter(self, at));
}

static size_t skip(const scan *self, size_t at, const char *letters)
{
    while (is_one_of(self, at, letters))
        at++;
    return at;
}

static size_t skip_until(const scan *self, size_t at, size_t most, const char *letters)
{
    while (most-- && letter(self, at) && !is_one_of(self, at, letters))
        at++;
    return at;
}

static bool has(const scan *self, size_t at, const char *words)
{
    while (*words && letter(self, at) == *words)
        at++, words++;
    return !*words;
}

static bool is_in_name(char next)
{
    return ss_is_alphanumeric(next) || next == '_' || next == '-' || next == '.';
}

static size_t name_end(const scan *self, size_t at)
{
    while (is_in_name(letter(self, at)))
        at++;
    return at;
}

/* The length of a quote, with the backslashes that it has inside another string; 0 when there is none. */
static size_t quote_length(const scan *self, size_t at)
{
    enum { MOST_BACKSLASHES = 7 };
    size_t length = 0;
    while (length < MOST_BACKSLASHES && letter(self, at + length) == '\\')
        length++;
    return is_one_of(self, at + length, "\"'") ? length + 1 : 0;
}

static bool ends_value(const scan *self, size_t at)
{
    return !letter(self, at) || is_one_of(self, at, " \t\r\n,;)]}&|");
}

/* A value without quotes goes on to the next space, or to the quote that closes the string in which it stands. */
static size_t word_end(const scan *self, size_t at, const char *ends)
{
    size_t end = at;
    for (; letter(self, end) && !is_one_of(self, end, ends); end++) {
        size_t quote = quote_length(self, end);
        if ((quote && ends_value(self, end + quote)) || (letter(self, end) == ',' && quote_length(self, end + 1)))
            break;
        end += has(self, end, "\\ ");
    }
    while (end > at + 1 && is_one_of(self, end - 1, ",;)}"))
        end--;
    return end;
}

static stretch quoted_value(const scan *self, size_t at)
{
    size_t quote = quote_length(self, at);
    size_t end = at + quote;
    while (letter(self, end) && letter(self, end) != '\t') {
        size_t found = quote_length(self, end);
        if (found == quote && letter(self, end + quote - 1) == letter(self, at + quote - 1))
            break;
        end += found ? found : 1;
    }
    size_t after = end + quote;
    if (!quote_length(self, end) || ends_value(self, after) ||
        (quote_length(self, after) && ends_value(self, after + quote_length(self, after))))
        return (stretch){at + quote, end};
    return (stretch){at, skip_until(self, after, SIZE_MAX, " \t\r\n")}; /* a shell joins 'a'b into one word */
}

static stretch bracketed_value(const scan *self, size_t at)
{
    size_t end = at;
    for (int depth = 0; letter(self, end) && letter(self, end) != '\t' && (depth || end == at); end++) {
        if (quote_length(self, end)) {
            size_t close = quoted_value(self, end).end;
            end = close + quote_length(self, close) - 1;
        } else {
            depth += is_one_of(self, end, "([{") - is_one_of(self, end, ")]}");
        }
    }
    return (stretch){at, ends_value(self, end) ? end : word_end(self, end, " \t\r\n")};
}

static stretch value_at(const scan *self, size_t at, const char *ends)
{
    at += is_one_of(self, at, "bfru$") && quote_length(self, at + 1);
    if (quote_length(self, at))
        return quoted_value(self, at);
    return is_one_of(self, at, "([{") ? bracketed_value(self, at) : (stretch){at, word_end(self, at, ends)};
}

static stretch rest_of_argument(const scan *self, size_t at)
{
    return (stretch){at, skip_until(self, at, SIZE_MAX, "")};
}

static bool is_option(const scan *self, size_t at)
{
    return has(self, at, "--") || (letter(self, at) == '-' && ends_value(self, at + 2));
}

/* After "--api-keys", every argument up to the next option is a key. */
static stretch next_arguments(const scan *self, size_t at, bool is_list)
{
    stretch value = is_option(self, at) ? (stretch){0} : rest_of_argument(self, at);
    while (is_list && value.end && letter(self, value.end + 1) && letter(self, value.end + 1) != '-')
        value.end = rest_of_argument(self, value.end + 1).end;
    return value;
}

static bool is_named(const scan *self, stretch name, const char *list)
{
    return ss_word_is_in((ss_word){self->text + name.begin, name.end - name.begin}, list);
}

static bool is_in_query(const scan *self, stretch name)
{
    return name.begin && is_one_of(self, name.begin - 1, "?&#") && letter(self, name.end) == '=';
}

/* The value that follows a name, in the syntax of options, shells, URLs, headers, JSON or Python. */
static stretch value_of(const scan *self, stretch name)
{
    static const char spaces[] = " \t\r\n";
    bool is_flag = letter(self, name.begin) == '-';
    bool has_parts = skip_until(self, name.begin + 1, name.end - name.begin - 1, "_-.") < name.end;
    bool begins_argument = self->has_arguments && !self->in_script && skip(self, self->argument, "+") == name.begin;
    if (begins_argument && letter(self, name.end) == '=')
        return rest_of_argument(self, name.end + 1);
    if (self->has_arguments && !letter(self, name.end))
        return is_flag || begins_argument
                   ? next_arguments(self, name.end + 1, is_flag && letter(self, name.end - 1) == 's')
                   : (stretch){0};
    if (is_in_query(self, name))
        return (stretch){name.end + 1, word_end(self, name.end + 1, " \t\r\n&")};
    size_t quote = quote_length(self, name.end);
    size_t at = skip(self, name.end + quote + (quote && letter(self, name.end + quote) == ']'), " ");
    while (is_flag && (has(self, at, "\\\n") || letter(self, at) == '\t')) /* a script's line goes on */
        at = skip(self, at + 1, " \t\n");
    if (letter(self, at) == ':' && !quote && is_named(self, name, "authorization proxy-authorization cookie")) {
        at = skip(self, at + 1, " ");
        return quote_length(self, at) ? quoted_value(self, at) : (stretch){at, word_end(self, at, "\t\r\n")};
    }
    if (is_one_of(self, at, "=:") && !has(self, at, "::"))
        return value_at(self, skip(self, at + 1 + has(self, at, "=="), " "), spaces);
    if (quote && letter(self, at) == ',' && (is_flag || has_parts)) { /* ['--token', 'x'] */
        at = skip(self, at + 1, " ");
        return quote_length(self, at) && !is_option(self, at + quote) ? quoted_value(self, at) : (stretch){0};
    }
    bool is_spaced = !quote && at > name.end && !is_option(self, at);
    return is_spaced && (is_flag || is_named(self, name, "bearer")) ? value_at(self, at, spaces) : (stretch){0};
}

/* Whether it has so many letters and digits in a row, of both kinds or in both cases, that no person chose it. */
static bool looks_generated(const scan *self, stretch text, size_t least)
{
    size_t run = 0;
    unsigned kinds = 0;
    for (size_t at = text.begin; at < text.end; at++) {
        char next = letter(self, at);
        unsigned kind = (unsigned)(ss_is_digit(next) | ss_is_lower(next) << 1 | ss_is_upper(next) << 2);
        run = kind ? run + 1 : 0;
        kinds = kind ? kinds | kind : 0;
        if (run >= least && kinds & (kinds - 1))
            return true;
    }
    return false;
}

static stretch generated_word(const scan *self, size_t at)
{
    enum { LEAST_RUN = 16 };
    stretch word = {at, skip_until(self, at, LOOKAHEAD, " \t\r\n\"'\\/,;&")};
    return looks_generated(self, word, LEAST_RUN) ? word : (stretch){0};
}

/* curl and its like take "ada:password", in which either part may be the token. */
static stretch user_and_password(const scan *self, size_t at)
{
    size_t colon = skip_until(self, at + quote_length(self, at), LOOKAHEAD, ": \t\r\n/");
    if (letter(self, colon) != ':' || has(self, colon, "://"))
        return (stretch){0};
    return letter(self, at - 1) ? value_at(self, at, " \t\r\n") : rest_of_argument(self, at);
}

/* One letter may stand for password, key or token, so only a number or a path may follow it. */
static stretch short_option_value(const scan *self, stretch name)
{
    stretch value = value_of(self, name);
    bool is_number = skip(self, value.begin, "0123456789.,:-e") >= value.end;
    return is_number || memchr(self->text + value.begin, '/', value.end - value.begin) ? (stretch){0} : value;
}

static stretch named_secret(const scan *self, stretch name)
{
    if (is_named(self, name, "-p -k -t"))
        return short_option_value(self, name);
    if (is_named(self, name, "-u --user --proxy-user"))
        return user_and_password(self, name.end + 1);
    if (name.end >= name.begin + strlen("login") && has(self, name.end - strlen("login"), "login")) {
        bool is_call = letter(self, name.end) == '(' && quote_length(self, name.end + 1);
        return is_call ? quoted_value(self, name.end + 1) : generated_word(self, name.end + 1);
    }
    if (has(self, name.begin, "--no-") || has(self, name.begin, "--no_"))
        return (stretch){0};
    ss_secrecy secrecy = ss_name_secrecy(self->text + name.begin, name.end - name.begin);
    if (is_in_query(self, name) && is_named(self, name, "sig signature x-amz-signature x-goog-signature code"))
        secrecy = SS_SECRET;
    if (secrecy == SS_SOME_KEY)
        secrecy =
            self->is_data && !is_in_query(self, name) && letter(self, name.begin) != '-' ? SS_MAYBE_SECRET : SS_SECRET;
    if (secrecy == SS_MAYBE_SECRET)
        return generated_word(self, skip(self, name.end + !letter(self, name.end), " =:\\\"'"));
    return secrecy == SS_SECRET ? value_of(self, name) : (stretch){0};
}

/* What lies between "://" and the host. People leave slashes and @ in a password unescaped, so the last @ ends it. */
static stretch url_credentials(const scan *self, size_t at)
{
    size_t end = skip_until(self, at, LOOKAHEAD, " \t\r\n\"");
    size_t authority = skip_until(self, at, end - at, "/?#");
    size_t colon = skip_until(self, at, authority - at, ":@[");
    size_t port_end = skip(self, colon + 1, "0123456789");
    bool has_password = letter(self, colon) == ':' && (port_end == colon + 1 || is_in_name(letter(self, port_end)));
    const char *last = memrchr(self->text + at, '@', (has_password ? end : authority) - at);
    if (last)
        return (stretch){at, (size_t)(last - self->text)};
    const char *dots = memmem(self->text + at, authority - at, "...", 3);
    size_t cut = dots ? (size_t)(dots - self->text) : authority;
    return has_password && (dots || cut == self->length) ? (stretch){at, cut} : (stretch){0};
}

/* The password of "ada:password@proxy", which has no scheme. */
static stretch bare_credentials(const scan *self, size_t at)
{
    size_t end = skip_until(self, at, LOOKAHEAD, " \t\r\n\"'/:@");
    bool is_metric =
        name_end(self, end + 1) < end + sizeof "1.1.1.1" && ss_is_digit(letter(self, end + 1)); /* val:acc@1 */
    bool has_host = letter(self, end) == '@' && ss_is_alphanumeric(letter(self, end + 1)) && !is_metric;
    return has_host && !has(self, end, "@sha256:") ? (stretch){at, end} : (stretch){0};
}

/* Services begin their tokens with a fixed prefix, so that scanners can find them. */
static stretch known_token(const scan *self, size_t at)
{
    static const struct {
        const char *prefix;
        size_t least_run;
    } shapes[] = {{"hf_", 16},        {"api_org_", 16}, {"sk-", 16},  {"sk-ant-", 6},   {"sk-proj-", 6},
                  {"sk_live_", 6},    {"ghp_", 16},     {"gho_", 16}, {"ghu_", 16},     {"ghs_", 16},
                  {"github_pat_", 6}, {"glpat-", 4},    {"xoxb-", 6}, {"xoxp-", 6},     {"AKIA", 16},
                  {"ASIA", 16},       {"AIza", 6},      {"ya29.", 6}, {"eyJ", 14},      {"pypi-", 16},
                  {"nvapi-", 6},      {"dapi", 32},     {"gsk_", 16}, {"wandb_v1_", 6}, {"npm_", 32}};
    for (size_t i = 0; i < SS_COUNT(shapes); i++) {
        if (!has(self, at, shapes[i].prefix))
            continue;
        size_t run = 0;
        for (size_t end = at + strlen(shapes[i].prefix); end < at + LOOKAHEAD && is_in_name(letter(self, end)); end++) {
            run = ss_is_alphanumeric(letter(self, end)) ? run + 1 : 0;
            if (run == shapes[i].least_run)
                return (stretch){at, name_end(self, end)};
        }
    }
    return (stretch){0};
}

/* The path of a chat's webhook is all that one needs to post there. */
static stretch webhook_path(const scan *self, size_t at)
{
    static const char *const starts[] = {"hooks.slack.com/", "discord.com/api/webhooks/"};
    for (size_t i = 0; i < SS_COUNT(starts); i++)
        if (has(self, at, starts[i]))
            return (stretch){at + strlen(starts[i]), word_end(self, at, " \t\r\n")};
    return (stretch){0};
}

/* Whether capitalised words make up three quarters of it, as in Qwen2ForSequenceClassification. */
static bool is_camel_case(const scan *self, stretch text)
{
    enum { SHORTEST_WORD = 3 };
    size_t in_words = 0;
    for (size_t at = text.begin; at < text.end; at++) {
        size_t end = ss_is_upper(letter(self, at)) ? skip(self, at + 1, "abcdefghijklmnopqrstuvwxyz") : at;
        in_words += end - at >= SHORTEST_WORD ? end - at : 0;
    }
    return 4 * in_words >= 3 * (text.end - text.begin);
}

/* An argument with a long run of letters and digits is a key, unless it is a path or its name says that it is a hash.
 */
static stretch unnamed_key(const scan *self, size_t at)
{
    enum { LEAST_RUN = 20 };
    stretch run = {at, at};
    bool has_digit = false;
    for (; ss_is_alphanumeric(letter(self, run.end)); run.end++)
        has_digit |= ss_is_digit(letter(self, run.end));
    if (!at || !has_digit || !looks_generated(self, run, LEAST_RUN) || letter(self, at - 1) == '/')
        return (stretch){0};
    stretch name = {at - 1, at - 1};
    while (ss_is_alphanumeric(letter(self, name.begin - 1)))
        name.begin--;
    bool is_hash = is_named(self, name, "revision rev commit sha sha256 hash checksum");
    return is_hash || is_camel_case(self, run) ? (stretch){0} : (stretch){at, word_end(self, at, " \t\r\n")};
}

static bool is_found(stretch secret)
{
    return secret.end > secret.begin;
}

static stretch secret_at(const scan *self, size_t at)
{
    char before = letter(self, at - 1);
    if (has(self, at, "://"))
        return url_credentials(self, at + 3);
    if (has(self, at, "PRIVATE KEY-----"))
        return (stretch){at + strlen("PRIVATE KEY-----"), skip_until(self, at, SIZE_MAX, "\t\"'")};
    if (letter(self, at) == ':' && ss_is_alphanumeric(before))
        return bare_credentials(self, at + 1);
    if (ss_is_alphanumeric(before) || !is_in_name(letter(self, at)))
        return (stretch){0};
    stretch secret = known_token(self, at);
    if (!is_found(secret))
        secret = webhook_path(self, at);
    if (!is_found(secret) && self->has_arguments)
        secret = unnamed_key(self, at);
    return is_found(secret) || is_in_name(before) ? secret : named_secret(self, (stretch){at, name_end(self, at)});
}

static void begin_argument(scan *self, size_t at)
{
    size_t previous = self->argument;
    self->in_script = letter(self, previous) == '-' && letter(self, at - 2) == 'c' && at - previous <= sizeof "-elc" &&
                      letter(self, previous + 1) != '-';
    self->argument = at;
}

/* Returns how much of the text went to `out`, which is up to the end of the last secret. */
static size_t copy_up_to_last_secret(scan *self, ss_buffer *out)
{
    size_t copied = 0;
    for (size_t at = 0; at < self->length;) {
        if (at && !letter(self, at - 1))
            begin_argument(self, at);
        stretch secret = secret_at(self, at);
        if (!is_found(secret)) {
            at++;
            continue;
        }
        ss_buffer_append(out, self->text + copied, secret.begin - copied);
        ss_buffer_append_string(out, SS_HIDDEN);
        at = copied = SS_MIN(secret.end, self->length);
    }
    return copied;
}

static const char *without_secrets(scan *self, ss_buffer *scratch)
{
    scratch->length = 0;
    size_t copied = copy_up_to_last_secret(self, scratch);
    if (!copied)
        return self->text;
    ss_buffer_append_string(scratch, self->text + copied);
    return ss_buffer_text(scratch);
}

const char *ss_hide_secrets(const char *text, ss_buffer *scratch)
{
    return without_secrets(&(scan){text, strlen(text)}, scratch);
}

const char *ss_hide_secrets_in_value(const char *name, const char *value, ss_buffer *scratch)
{
    scan self = {value, strlen(value), .is_data = true};
    ss_secrecy secrecy = ss_name_secrecy(name, strlen(name));
    if (secrecy == SS_SECRET || (secrecy && is_found(generated_word(&self, quote_length(&self, 0)))))
        return SS_HIDDEN;
    return without_secrets(&self, scratch);
}

void ss_hide_secrets_in_arguments(const char *arguments, size_t length, ss_buffer *out)
{
    size_t copied = copy_up_to_last_secret(&(scan){arguments, length, .has_arguments = true}, out);
    ss_buffer_append(out, arguments + copied, length - copied);
}

void ss_hide_secrets_in_bytes(const char *text, size_t length, ss_buffer *out)
{
    size_t copied = copy_up_to_last_secret(&(scan){text, length}, out);
    ss_buffer_append(out, text + copied, length - copied);
}
