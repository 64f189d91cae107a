/* words.h - the words of a name, in any spelling: api_key, api-key, apiKey and APIKey all have "api" and "key". */
#ifndef SS_BASE_WORDS_H
#define SS_BASE_WORDS_H

#include <stdbool.h>
#include <string.h>

typedef struct ss_word {
    const char *text;
    size_t length;
} ss_word;

/* The next run of ASCII letters, or of digits, from *at, which moves past it. Its length is 0 at `end`. */
ss_word ss_next_word(const char **at, const char *end);
/* `list` is of lower-case words with one space between them. The word's own case does not matter. */
bool ss_word_is_in(ss_word word, const char *list);
/* Whether the text has only the letters of identifiers, and those in `others`. */
bool ss_is_spelt_with(ss_word text, const char *others);

static inline ss_word ss_whole_text(const char *text)
{
    return (ss_word){text, strlen(text)};
}

/* The program may have set a locale, in which <ctype.h> means something else. */
static inline bool ss_is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static inline bool ss_is_upper(char letter)
{
    return letter >= 'A' && letter <= 'Z';
}

static inline bool ss_is_lower(char letter)
{
    return letter >= 'a' && letter <= 'z';
}

static inline bool ss_is_alphanumeric(char letter)
{
    return ss_is_lower(letter) || ss_is_upper(letter) || ss_is_digit(letter);
}

static inline char ss_to_lower(char letter)
{
    return (char)(ss_is_upper(letter) ? letter - 'A' + 'a' : letter);
}

#endif
