#include "model/trace.h"

#include <stdarg.h>

ss_trace *ss_trace_create(const char *path)
{
    ss_trace *trace = calloc(1, sizeof *trace);
    if (!trace)
        return NULL;
    trace->format = "";
    trace->path = ss_arena_strdup(&trace->arena, path);
    if (trace->path)
        return trace;
    ss_trace_destroy(trace);
    return NULL;
}

void ss_trace_destroy(ss_trace *trace)
{
    if (!trace)
        return;
    for (size_t i = 0; i < trace->processes.count; i++)
        ss_process_destroy(trace->processes.items[i]);
    ss_vec_release(&trace->processes);
    ss_vec_release(&trace->remarks);
    ss_vec_release(&trace->redacted_remarks);
    ss_arena_release(&trace->arena);
    free(trace);
}

ss_process *ss_process_create(void)
{
    ss_process *process = calloc(1, sizeof *process);
    if (process)
        process->host = "";
    return process;
}

ss_status ss_trace_adopt(ss_trace *trace, ss_process *process, ss_error *err)
{
    if (ss_process_check(process, err) == SS_OK && ss_vec_push(&trace->processes, process))
        return SS_OK;
    ss_process_destroy(process);
    return ss_fail_nomem(err);
}

static ss_status keep_remark(ss_trace *trace, const char *file, const char *text, const char *redacted, ss_error *err)
{
    text = ss_arena_printf(&trace->arena, "%s%s%s", file ? file : "", file ? ": " : "", text);
    redacted = ss_arena_strdup(&trace->arena, redacted);
    bool fits =
        text && redacted && ss_vec_push(&trace->redacted_remarks, redacted) && ss_vec_push(&trace->remarks, text);
    return fits ? SS_OK : ss_fail_nomem(err);
}

ss_status ss_trace_add_remark(ss_trace *trace, ss_error *err, const char *format, ...)
{
    ss_message message;
    va_list args;
    va_start(args, format);
    ss_message_format(&message, format, args);
    va_end(args);
    return keep_remark(trace, NULL, message.text, message.redacted, err);
}

ss_status ss_trace_copy_remark(ss_trace *trace, const ss_trace *part, size_t index, const char *file, ss_error *err)
{
    return keep_remark(trace, file, part->remarks.items[index], part->redacted_remarks.items[index], err);
}

static int compare_processes(const void *left, const void *right)
{
    const ss_process *a = *(ss_process *const *)left;
    const ss_process *b = *(ss_process *const *)right;
    if ((a->role == SS_ROLE_AGENT) != (b->role == SS_ROLE_AGENT))
        return SS_COMPARE(a->role, b->role);
    if (a->rank != b->rank)
        return SS_COMPARE(a->rank, b->rank);
    if (a->role != b->role)
        return SS_COMPARE(a->role, b->role);
    return a->begin != b->begin ? SS_COMPARE(a->begin, b->begin) : SS_COMPARE(a->pid, b->pid);
}

void ss_trace_sort(ss_trace *trace)
{
    ss_vec_sort(&trace->processes, compare_processes);
}

static bool belongs_to(const ss_process *process, int rank)
{
    return process->role != SS_ROLE_AGENT && process->rank == rank;
}

ss_status ss_trace_keep_rank(ss_trace *trace, int rank, ss_error *err)
{
    bool found = false;
    int lowest = INT32_MAX;
    int highest = 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        const ss_process *process = trace->processes.items[i];
        found |= belongs_to(process, rank);
        lowest = SS_MIN(lowest, process->rank);
        highest = SS_MAX(highest, process->rank);
    }
    if (!found && lowest >= highest)
        return ss_fail(err, SS_ERR_NO_DATA, "%s has no rank %d, only rank %d", trace->path, rank, highest);
    if (!found)
        return ss_fail(err, SS_ERR_NO_DATA, "%s has no rank %d; its ranks lie between %d and %d", trace->path, rank,
                       lowest, highest);
    size_t kept = 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        ss_process *process = trace->processes.items[i];
        if (belongs_to(process, rank))
            trace->processes.items[kept++] = process;
        else
            ss_process_destroy(process);
    }
    trace->processes.count = kept;
    trace->has_chosen_rank = true;
    return SS_OK;
}

bool ss_trace_is_complete(const ss_trace *trace)
{
    for (size_t i = 0; i < trace->processes.count; i++)
        if (trace->processes.items[i]->flaws.count)
            return false;
    return true;
}

unsigned ss_trace_has(const ss_trace *trace)
{
    unsigned has = 0;
    for (size_t i = 0; i < trace->processes.count; i++)
        has |= trace->processes.items[i]->has;
    return has;
}
