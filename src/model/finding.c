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

bool ss_finding_is_same_on_other_rank(const ss_finding *a, const ss_finding *b)
{
    return a->rank != b->rank && strcmp(a->kind, b->kind) == 0 && a->line == b->line &&
           strcmp(a->file ? a->file : "", b->file ? b->file : "") == 0;
}

void ss_findings_release(ss_findings *findings)
{
    ss_vec_release(&findings->list);
    ss_arena_release(&findings->arena);
}
