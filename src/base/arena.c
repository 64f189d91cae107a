#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_PAGE = 256, LARGEST_PAGE = 256 * 1024 };

struct ss_arena_page {
    struct ss_arena_page *previous;
    size_t used, size;
    alignas(max_align_t) char data[];
};

static void *take(ss_arena *arena, size_t size, size_t alignment)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    struct ss_arena_page *page = arena->page;
    size_t offset = page ? (page->used + alignment - 1) & ~(alignment - 1) : 0;
    if (!page || offset + size > page->size) {
        size_t wanted = arena->bytes < FIRST_PAGE ? FIRST_PAGE : arena->bytes;
        if (wanted > LARGEST_PAGE)
            wanted = LARGEST_PAGE;
        if (wanted < size)
            wanted = size;
        page = calloc(1, sizeof *page + wanted);
        if (!page)
            return NULL;
        page->previous = arena->page;
        page->size = wanted;
        arena->page = page;
        arena->bytes += wanted;
        offset = 0;
    }
    page->used = offset + size;
    return page->data + offset;
}

void *ss_arena_alloc(ss_arena *arena, size_t size)
{
    return take(arena, size, alignof(max_align_t));
}

char *ss_arena_strndup(ss_arena *arena, const char *text, size_t length)
{
    char *copy = take(arena, length + 1, 1);
    if (copy && length)
        memcpy(copy, text, length);
    return copy;
}

char *ss_arena_strdup(ss_arena *arena, const char *text)
{
    return ss_arena_strndup(arena, text, strlen(text));
}

char *ss_arena_printf(ss_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *text = length < 0 ? NULL : take(arena, (size_t)length + 1, 1);
    if (!text)
        return NULL;
    va_start(args, format);
    vsnprintf(text, (size_t)length + 1, format, args);
    va_end(args);
    return text;
}

void ss_arena_release(ss_arena *arena)
{
    while (arena->page) {
        struct ss_arena_page *previous = arena->page->previous;
        free(arena->page);
        arena->page = previous;
    }
    arena->bytes = 0;
}
