#include "base/secret_names.h"

#include "base/words.h"

/* Models have keys, tokens and passes too, so the words around these decide. */
static const char ambiguous[] = "key token pass";
static const char plurals[] = "keys tokens";
static const char certain[] =
    "password passwords passwd passphrase passcode pwd pw secret secrets credential credentials "
    "creds auth authorization bearer cookie cookies jwt pat sas dsn webhook";
/* Before an ambiguous word; the first list also counts after one. */
static const char of_credentials[] = "api access auth secret private session refresh bearer license account client "
                                     "signing encryption ssh hf hub huggingface wandb openai github aws";
static const char of_tokens[] = "eos bos eot pad unk sep cls mask special start end stop image video audio class "
                                "placeholder per max min num next first last";
static const char of_keys[] =
    "sort text label input output image audio metric monitor cache data dataset target source "
    "group partition column prompt response question answer chosen rejected reward "
    "state feature loss obs per max min num";
static const char of_passes[] = "forward backward single one two multi first second per max num";
/* After any of them. */
static const char about_secrets[] = "file path dir folder name env var type mode method length len size ttl expiry";
static const char value_itself[] = "id value val str string b hex phrase word";

static bool ends_in(ss_word word, size_t length, const char *list)
{
    return word.length >= length && ss_word_is_in((ss_word){word.text + word.length - length, length}, list);
}

/* PGPASSWORD and apikey have no break between their words. */
static bool is_certain(ss_word word)
{
    return ss_word_is_in(word, certain) || ends_in(word, 8, "password") || ends_in(word, 6, "passwd secret apikey");
}

static bool is_ambiguous(ss_word word)
{
    return ss_word_is_in(word, ambiguous) || ends_in(word, 5, "token") ||
           (ends_in(word, 3, "key") && !ss_word_is_in(word, "monkey donkey turkey hockey jockey whiskey hotkey"));
}

static bool is_of_a_model(ss_word before, ss_word word)
{
    return ss_word_is_in(before, ends_in(word, 3, "key") ? of_keys : ends_in(word, 4, "pass") ? of_passes : of_tokens);
}

ss_secrecy ss_name_secrecy(const char *name, size_t length)
{
    ss_secrecy secrecy = SS_ORDINARY;
    ss_secrecy if_continued = SS_ORDINARY; /* what holds when the next word says nothing new */
    ss_word before = {0};
    const char *at = name;
    for (ss_word word; (word = ss_next_word(&at, name + length)).length;) {
        if (ss_is_digit(*word.text))
            continue;
        bool is_credential = ss_word_is_in(before, of_credentials);
        if (is_certain(word) || (is_credential && (is_ambiguous(word) || ss_word_is_in(word, plurals))) ||
            (secrecy && ss_word_is_in(word, of_credentials))) {
            secrecy = if_continued = SS_SECRET;
        } else if (is_ambiguous(word) && !is_of_a_model(before, word)) {
            secrecy = if_continued != SS_SECRET && ss_word_is_in(word, "key") ? SS_SOME_KEY : SS_SECRET;
            if_continued = if_continued == SS_SECRET ? SS_SECRET : SS_MAYBE_SECRET;
        } else if (secrecy && ss_word_is_in(word, about_secrets)) {
            secrecy = if_continued = SS_ORDINARY;
        } else if (secrecy && !ss_word_is_in(word, value_itself)) {
            secrecy = if_continued;
        }
        before = word;
    }
    return secrecy;
}
