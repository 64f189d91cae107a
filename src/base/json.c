#include "base/json.h"

#include "base/put.h"
#include "base/utf8.h"

#include <math.h>

enum { PIECE = 64 * 1024 };

static void put_quoted(ss_buffer *out, const char *text, size_t length)
{
    ss_put_byte(out, '"');
    size_t clean = 0;
    for (size_t at = 0; at < length;) {
        uint8_t byte = (uint8_t)text[at];
        uint32_t code_point = 0;
        size_t size = byte >= 0x20 && byte != '"' && byte != '\\' && byte != '<';
        if (byte >= 0x80)
            size = ss_utf8_decode(text + at, length - at, &code_point);
        if (size) {
            at += size;
            continue;
        }
        ss_put(out, text + clean, at - clean);
        ss_buffer_printf(out, byte >= 0x80 ? "\\\\x%02x" : byte == '"' || byte == '\\' ? "\\%c" : "\\u%04x", byte);
        clean = ++at;
    }
    ss_put(out, text + clean, length - clean);
    ss_put_byte(out, '"');
}

void ss_put_json_string(ss_buffer *out, const char *text, size_t length)
{
    size_t plain = 0;
    while (plain < length && text[plain] >= ' ' && text[plain] <= '~' && text[plain] != '"' && text[plain] != '\\')
        plain++;
    if (plain < length) {
        put_quoted(out, text, length);
        return;
    }
    ss_put_byte(out, '"');
    ss_put(out, text, length);
    ss_put_byte(out, '"');
}

void ss_json_flush(ss_json *json)
{
    if (!json->text.failed)
        fwrite(json->text.bytes, 1, json->text.length, json->stream);
    json->text.length = 0;
}

/* Returns the buffer for the value. */
static ss_buffer *begin_value(ss_json *json, const char *key)
{
    if (json->stream && json->text.length >= PIECE)
        ss_json_flush(json);
    if (json->needs_comma)
        ss_put_byte(&json->text, ',');
    json->needs_comma = true;
    if (key) {
        put_quoted(&json->text, key, strlen(key));
        ss_put_byte(&json->text, ':');
    }
    return &json->text;
}

void ss_json_open(ss_json *json, const char *key, char bracket)
{
    ss_put_byte(begin_value(json, key), bracket);
    json->needs_comma = false;
}

void ss_json_close(ss_json *json, char bracket)
{
    ss_put_byte(&json->text, bracket);
    json->needs_comma = true;
}

void ss_json_raw(ss_json *json, const char *key, const char *value)
{
    ss_put_text(begin_value(json, key), value);
}

void ss_json_null(ss_json *json, const char *key)
{
    ss_json_raw(json, key, "null");
}

void ss_json_bool(ss_json *json, const char *key, bool value)
{
    ss_json_raw(json, key, value ? "true" : "false");
}

void ss_json_text(ss_json *json, const char *key, const char *text, size_t length)
{
    if (json->longest_text && length > json->longest_text)
        for (length = json->longest_text; length && ((uint8_t)text[length] & 0xc0) == 0x80;)
            length--; /* not inside a character */
    put_quoted(begin_value(json, key), text, length);
}

void ss_json_string(ss_json *json, const char *key, const char *text)
{
    if (text)
        ss_json_text(json, key, text, strlen(text));
    else
        ss_json_null(json, key);
}

void ss_json_strings(ss_json *json, const char *key, const char *const *texts, size_t count)
{
    SS_JSON_ARRAY (json, key)
        for (size_t i = 0; i < count; i++)
            ss_json_string(json, NULL, texts[i]);
}

void ss_json_int(ss_json *json, const char *key, int64_t value)
{
    ss_put_int(begin_value(json, key), value);
}

void ss_json_count(ss_json *json, const char *key, int64_t value)
{
    if (value < 0)
        ss_json_null(json, key);
    else
        ss_json_int(json, key, value);
}

void ss_json_micros(ss_json *json, const char *key, int64_t nanoseconds)
{
    ss_put_micros(begin_value(json, key), nanoseconds);
}

void ss_json_micros_if(ss_json *json, const char *key, bool is_known, int64_t nanoseconds)
{
    if (is_known)
        ss_json_micros(json, key, nanoseconds);
    else
        ss_json_null(json, key);
}

void ss_json_duration(ss_json *json, const char *key, int64_t nanoseconds)
{
    ss_json_micros_if(json, key, nanoseconds >= 0, nanoseconds);
}

void ss_json_double(ss_json *json, const char *key, double value)
{
    char text[32] = "null";
    if (isfinite(value))
        snprintf(text, sizeof text, "%.15g", value);
    ss_json_raw(json, key, text);
}
