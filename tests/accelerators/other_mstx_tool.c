/* Stands in for the mstx tool in CANN's profiling library. Like that one, it has no memory functions, knows a domain by
 * a handle of its own, refuses the name "default", and gives ranges the id 0 while it is not collecting.
 * It writes each call into `other_tool.calls`, and prints them at exit if OTHER_TOOL_PRINTS is set. */
#include "other_mstx_tool.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

typedef void (*function)(void);

EXPORTED other_tool_state other_tool = {.is_collecting = true};

static void note(const char *call, const char *domain, const char *text)
{
    size_t used = strlen(other_tool.calls);
    snprintf(other_tool.calls + used, sizeof other_tool.calls - used, "%s %s %s;", call, domain ? domain : "-", text);
}

static void mark_in(const char *domain, const char *message, void *stream)
{
    note(stream ? "stream-mark" : "mark", domain, message);
}

static uint64_t begin_in(const char *domain, const char *message, void *stream)
{
    (void)stream;
    if (!other_tool.is_collecting)
        return 0;
    note("begin", domain, message);
    return ++other_tool.latest_id;
}

static void end_in(const char *domain, uint64_t id)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, id);
    note("end", domain, text);
    other_tool.sum_of_ended += id;
}

static void mark(const char *message, void *stream)
{
    mark_in(NULL, message, stream);
}

static uint64_t begin(const char *message, void *stream)
{
    return begin_in(NULL, message, stream);
}

static void end(uint64_t id)
{
    end_in(NULL, id);
}

static void get_id(uint64_t *id)
{
    *id = OTHER_TOOL_ID;
}

static char *create(const char *name)
{
    return strcmp(name, "default") == 0 ? NULL : strdup(name);
}

static void destroy(char *domain)
{
    note("destroy", domain, "");
    free(domain);
}

__attribute__((destructor)) static void print_calls(void)
{
    if (getenv("OTHER_TOOL_PRINTS"))
        puts(other_tool.calls);
}

EXPORTED int InitInjectionMstx(int (*get_table)(int, function ***, unsigned *));

int InitInjectionMstx(int (*get_table)(int, function ***, unsigned *))
{
    const function ours[2][6] = {
        {NULL, (function)mark, (function)begin, (function)end, (function)get_id},
        {NULL, (function)create, (function)destroy, (function)mark_in, (function)begin_in, (function)end_in}};
    for (int module = 1; module <= 2; module++) {
        function **table;
        unsigned size;
        if (get_table(module, &table, &size) != 0)
            return 1;
        for (unsigned slot = 1; slot < size && slot < 6; slot++)
            *table[slot] = ours[module - 1][slot];
    }
    return 0;
}
