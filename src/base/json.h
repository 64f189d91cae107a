/* json.h - a JSON writer that places the commas and always writes valid UTF-8. A zeroed one writes to `text`.
 *
 *     SS_JSON_EACH (json, "ranks", const ss_timing, timing, timings)
 *         ss_json_int(json, "rank", timing->process->rank);             // "ranks":[{"rank":0},{"rank":1}]
 *
 * `key` names a member of the open object; pass NULL inside an array and at the top. */
#ifndef SS_BASE_JSON_H
#define SS_BASE_JSON_H

#include "base/buffer.h"
#include "base/vec.h"

#include <stdio.h>

typedef struct ss_json {
    ss_buffer text; /* `failed` is set when memory has run out, by the writer or its caller */
    FILE *stream;   /* if set, the text is moved there in pieces, so it never grows large */
    bool needs_comma;
    size_t longest_text; /* a longer string is cut short; 0 for no limit */
} ss_json;

void ss_json_open(ss_json *json, const char *key, char bracket);
void ss_json_close(ss_json *json, char bracket);
/* Moves what is left to the stream. Write errors stay there, for ferror(). */
void ss_json_flush(ss_json *json);

/* Each of these runs the statement after it between the brackets. Never leave it with `break` or `return`. */
#define SS_JSON_OBJECT(json, key) for (ss_json_open(json, key, '{'); !(json)->needs_comma; ss_json_close(json, '}'))
#define SS_JSON_ARRAY(json, key) for (ss_json_open(json, key, '['); !(json)->needs_comma; ss_json_close(json, ']'))
// clang-format off
/* Writes null in place of the object unless it exists. */
#define SS_JSON_OBJECT_IF(json, key, exists) if (!(exists)) ss_json_null(json, key); else SS_JSON_OBJECT(json, key)
/* An array with one object for each item of a vector. */
#define SS_JSON_EACH(json, key, type, it, vec) SS_JSON_ARRAY(json, key) SS_VEC_EACH(type, it, vec) SS_JSON_OBJECT(json, NULL)
// clang-format on

/* NULL writes null. An invalid byte is spelt \xNN, and '<' is escaped so that the text can sit in a page. */
void ss_json_string(ss_json *json, const char *key, const char *text);
void ss_json_text(ss_json *json, const char *key, const char *text, size_t length);
void ss_json_strings(ss_json *json, const char *key, const char *const *texts, size_t count);
void ss_json_int(ss_json *json, const char *key, int64_t value);
/* Nanoseconds, written exactly as microseconds. */
void ss_json_micros(ss_json *json, const char *key, int64_t nanoseconds);
void ss_json_micros_if(ss_json *json, const char *key, bool is_known, int64_t nanoseconds);
/* These two write null for a negative value, which is how the model says "not measured". */
void ss_json_count(ss_json *json, const char *key, int64_t value);
void ss_json_duration(ss_json *json, const char *key, int64_t nanoseconds);
/* Null for NaN and infinities. */
void ss_json_double(ss_json *json, const char *key, double value);
void ss_json_bool(ss_json *json, const char *key, bool value);
void ss_json_null(ss_json *json, const char *key);
/* `value` is JSON already. */
void ss_json_raw(ss_json *json, const char *key, const char *value);

/* Appends one JSON string, for writers that lay out the rest by hand. It is not safe inside a page. */
void ss_put_json_string(ss_buffer *out, const char *text, size_t length);

#endif
