#include "present/leaks/survivors.h"

#include "analyze/leaks/survivors.h"
#include "base/units.h"
#include "model/stack.h"
#include "present/flaws.h"
#include "present/table.h"
#include "present/text.h"

#include <inttypes.h>

static void write_block(ss_json *json, const ss_process *process, const ss_block *block)
{
    const ss_frame *frame = ss_stack_user_frame(process, block->stack);
    char address[24];
    snprintf(address, sizeof address, "0x%" PRIx64, block->address);
    ss_json_begin_object(json, NULL);
    ss_json_string(json, "device", ss_device_name(block->device).text);
    ss_json_int(json, "bytes", block->bytes);
    ss_json_string(json, "address", block->address ? address : NULL);
    ss_json_string(json, "origin", ss_origin_name(block->origin));
    ss_json_string(json, "file", frame ? ss_text(process, frame->file) : NULL);
    ss_json_count(json, "line", frame ? (int64_t)frame->line : SS_UNKNOWN);
    ss_json_end_object(json);
}

static void write_rank(ss_json *json, const ss_process *process, const ss_survivors *found)
{
    ss_json_begin_object(json, NULL);
    ss_json_int(json, "rank", process->rank);
    ss_json_int(json, "pid", process->pid);
    ss_json_int(json, "marks", found->marks);
    if (found->is_judged) {
        ss_json_begin_array(json, "survivors");
        SS_VEC_EACH (const ss_block, block, &found->blocks)
            write_block(json, process, block);
        ss_json_end_array(json);
    } else {
        ss_json_null(json, "survivors");
    }
    ss_json_end_object(json);
}

static void print_rank(const ss_process *process, const ss_survivors *found, int64_t first)
{
    if (!found->is_judged) {
        ss_print_line(stdout, "rank %d: no verdict: it has %" PRId64 " such marks, and three are needed from %" PRId64,
                      process->rank, found->marks, first);
        return;
    }
    ss_print_line(stdout,
                  "rank %d: blocks allocated between marks %" PRId64 " and %" PRId64 " that outlive the next: %zu",
                  process->rank, first, first + 1, found->blocks.count);
    if (!found->blocks.count)
        return;
    ss_table table = {.headings = ">size\tdevice\tallocated at"};
    SS_VEC_EACH (const ss_block, block, &found->blocks) {
        const ss_frame *frame = ss_stack_user_frame(process, block->stack);
        ss_table_cell(&table, "%s", ss_format_bytes((double)block->bytes).text);
        ss_table_cell(&table, "%s", ss_device_name(block->device).text);
        if (frame)
            ss_table_cell(&table, "%s:%" PRIu32, ss_text(process, frame->file), frame->line);
        else
            ss_table_cell(&table, "-");
    }
    ss_table_print(&table, stdout);
}

static void show(const ss_trace *trace, const ss_survivors *found, int64_t first, bool as_json)
{
    ss_json json = {0};
    if (as_json) {
        json = ss_begin_json(trace);
        ss_json_begin_array(&json, "ranks");
    }
    for (size_t i = 0; i < trace->processes.count; i++) {
        const ss_process *process = trace->processes.items[i];
        if (process->role == SS_ROLE_RANK && as_json)
            write_rank(&json, process, &found[i]);
        else if (process->role == SS_ROLE_RANK)
            print_rank(process, &found[i], first);
    }
    if (as_json) {
        ss_json_end_array(&json);
        ss_end_json(&json);
    }
}

ss_status ss_answer_survivors(ss_trace *trace, const char *mark, int64_t first, bool as_json, ss_error *err)
{
    if (!(ss_trace_has(trace) & SS_HAS_MEMORY))
        return ss_fail(err, SS_ERR_NO_DATA, "%s has no allocations", trace->path);
    ss_survivors *found = calloc(trace->processes.count, sizeof *found);
    if (!found)
        return ss_fail_nomem(err);
    ss_status status = SS_OK;
    for (size_t i = 0; status == SS_OK && i < trace->processes.count; i++)
        if (trace->processes.items[i]->role == SS_ROLE_RANK)
            status = ss_survivors_find(trace->processes.items[i], mark, first, &found[i], err);
    if (status == SS_OK)
        show(trace, found, first, as_json);
    for (size_t i = 0; i < trace->processes.count; i++)
        ss_vec_release(&found[i].blocks);
    free(found);
    return status;
}
