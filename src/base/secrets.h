/* secrets.h - takes tokens, keys and passwords out of a command line or other text. docs/reference/recording.md has the
 * rules. */
#ifndef SS_BASE_SECRETS_H
#define SS_BASE_SECRETS_H

#include "base/buffer.h"

#include <string.h>

#define SS_HIDDEN "***"

/* Returns `text` itself when it has no secret, and otherwise a copy in `scratch`, which the caller releases. */
const char *ss_hide_secrets(const char *text, ss_buffer *scratch);
/* The same for metadata, whose name may say that all of it is a secret. The word "key" alone does not say so there. */
const char *ss_hide_secrets_in_value(const char *name, const char *value, ss_buffer *scratch);
/* Appends the arguments, each of which ends in a NUL, to `out`. */
void ss_hide_secrets_in_arguments(const char *arguments, size_t length, ss_buffer *out);
/* The same for any bytes, such as a name that has no NUL after it. */
void ss_hide_secrets_in_bytes(const char *text, size_t length, ss_buffer *out);

/* Names are recorded too often to look through them all, so only those with a URL are. */
static inline bool ss_has_url(const char *text, size_t length)
{
    return length && SS_UNLIKELY(memchr(text, '/', length)) && memmem(text, length, "://", 3);
}

#endif
