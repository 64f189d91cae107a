#include "base/words.h"

static const char *skip(const char *at, const char *end, bool (*is_wanted)(char))
{
    while (at < end && is_wanted(*at))
        at++;
    return at;
}

ss_word ss_next_word(const char **at, const char *end)
{
    const char *start = *at;
    while (start < end && !ss_is_alphanumeric(*start))
        start++;
    *at = skip(start, end, ss_is_digit);
    if (*at == start) {
        const char *capitals_end = skip(start, end, ss_is_upper);
        *at = skip(capitals_end, end, ss_is_lower);
        if (capitals_end - start > 1 && *at - capitals_end > 1) /* the last capital of "APIKey" begins a word */
            *at = capitals_end - 1;
    }
    return (ss_word){start, (size_t)(*at - start)};
}

bool ss_word_is_in(ss_word word, const char *list)
{
    while (word.length) {
        size_t same = 0;
        while (same < word.length && list[same] > ' ' && list[same] == ss_to_lower(word.text[same]))
            same++;
        if (same == word.length && list[same] <= ' ')
            return true;
        list = strchr(list + same, ' ');
        if (!list++)
            break;
    }
    return false;
}

bool ss_is_spelt_with(ss_word text, const char *others)
{
    for (size_t i = 0; i < text.length; i++) {
        char letter = text.text[i];
        if (!ss_is_alphanumeric(letter) && letter != '_' && !(letter & 0x80) && !(letter && strchr(others, letter)))
            return false;
    }
    return true;
}
