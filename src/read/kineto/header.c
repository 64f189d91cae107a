/* The top-level keys beside the events: who wrote the trace, on what devices, and from what base time. */
#include "read/kineto/import.h"

#include <stdio.h>

enum { MAX_TEXT = 256, MAX_DEVICES = 256 };

static const int64_t latest_base = 4000000000000000000;

static bool take_text(ss_lexer *lexer, char text[MAX_TEXT])
{
    ss_span value;
    if (!ss_lex_text(lexer, &value))
        return false;
    snprintf(text, MAX_TEXT, "%.*s", (int)SS_MIN(value.length, (size_t)MAX_TEXT), value.text);
    return *text;
}

static void take_property(ss_process *process, ss_lexer *lexer, const char *key)
{
    char text[MAX_TEXT];
    if (take_text(lexer, text))
        ss_process_set_property(process, key, text);
}

static void take_count(ss_lexer *lexer, int *count)
{
    int64_t value;
    if (ss_lex_integer(lexer, &value) && value >= 0 && value < INT32_MAX)
        *count = (int)value;
}

static void take_distributed_info(ss_process *process, ss_lexer *lexer)
{
    if (!ss_lex_enter(lexer, '{'))
        return;
    for (ss_span key; ss_lex_member(lexer, &key);) {
        if (ss_span_is(key, "rank"))
            take_count(lexer, &process->rank);
        else if (ss_span_is(key, "world_size"))
            take_count(lexer, &process->world_size);
        else if (ss_span_is(key, "backend"))
            take_property(process, lexer, "backend");
        else
            ss_lex_skip(lexer);
    }
}

static void set_device_property(ss_process *process, const char *fact, int index, const char *value)
{
    char key[64];
    snprintf(key, sizeof key, "%s.%s", fact, ss_device_name(ss_device_of(SS_DEVICE_CUDA, index)).text);
    if (*value)
        ss_process_set_property(process, key, value);
}

static void take_device(ss_process *process, ss_lexer *lexer, int index)
{
    char name[MAX_TEXT] = "";
    char capacity[MAX_TEXT] = "";
    if (!ss_lex_enter(lexer, '{'))
        return;
    for (ss_span key; ss_lex_member(lexer, &key);) {
        if (ss_span_is(key, "id"))
            take_count(lexer, &index);
        else if (ss_span_is(key, "name"))
            take_text(lexer, name);
        else if (ss_span_is(key, "totalGlobalMem"))
            take_text(lexer, capacity);
        else
            ss_lex_skip(lexer);
    }
    if (index >= MAX_DEVICES || !*capacity)
        return;
    set_device_property(process, "device_name", index, name);
    set_device_property(process, "capacity", index, capacity);
}

static void take_devices(ss_process *process, ss_lexer *lexer)
{
    if (ss_lex_enter(lexer, '['))
        for (int index = 0; ss_lex_item(lexer); index += index < MAX_DEVICES)
            take_device(process, lexer, index);
}

static void take_host(ss_process *process, ss_lexer *lexer)
{
    char text[MAX_TEXT];
    const char *host = take_text(lexer, text) ? ss_arena_strdup(&process->arena, text) : "";
    if (ss_allocated(process, host))
        process->host = host;
}

static void take_base(ss_kineto_import *import, ss_lexer *lexer)
{
    int64_t base;
    if (ss_lex_integer(lexer, &base) && base >= 0 && base <= latest_base)
        import->base = base;
}

bool ss_kineto_take_header(ss_kineto_import *import, ss_lexer *lexer, ss_span key)
{
    static const char *const properties[] = {"cuda_runtime_version", "cuda_driver_version", "hip_runtime_version",
                                             "hip_driver_version", "trace_id"};
    for (size_t i = 0; i < SS_COUNT(properties); i++) {
        if (ss_span_is(key, properties[i])) {
            take_property(import->process, lexer, properties[i]);
            return false;
        }
    }
    if (ss_span_is(key, "baseTimeNanoseconds")) {
        take_base(import, lexer);
    } else if (ss_span_is(key, "distributedInfo")) {
        import->states_rank = true;
        take_distributed_info(import->process, lexer);
    } else if (ss_span_is(key, "stepscope")) {
        import->is_our_export = ss_lex_peek(lexer) == '{';
        ss_lex_skip(lexer);
    } else if (ss_span_is(key, "deviceProperties") || ss_span_is(key, "computeProperties")) {
        take_devices(import->process, lexer);
    } else if (ss_span_is(key, "host_name")) {
        take_host(import->process, lexer);
    } else {
        bool is_kineto_key = ss_span_is(key, "schemaVersion");
        ss_lex_skip(lexer);
        return is_kineto_key;
    }
    return true;
}
