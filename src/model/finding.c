#include "model/finding.h"

#include <stdarg.h>
#include <stdio.h>

const char *ss_findings_text(ss_findings *findings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    const char *kept = text ? ss_arena_strdup(&findings->arena, text) : NULL;
    free(text);
    findings->out_of_memory |= !kept;
    return kept ? kept : "";
}

void ss_findings_release(ss_findings *findings)
{
    ss_vec_release(&findings->list);
    ss_arena_release(&findings->arena);
}
