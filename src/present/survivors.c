#include "present/parts.h"

static void write_rank(ss_json *json, const ss_process *process, const ss_survivors *found)
{
    ss_json_int(json, "rank", process->rank);
    ss_json_int(json, "pid", process->pid);
    ss_json_int(json, "marks", found->marks);
    if (!found->is_judged) {
        ss_json_null(json, "survivors");
        return;
    }
    SS_JSON_EACH (json, "survivors", const ss_block, block, &found->blocks) {
        char address[24];
        snprintf(address, sizeof address, "0x%" PRIx64, block->address);
        ss_json_string(json, "device", ss_device_name(block->device).text);
        ss_json_int(json, "bytes", block->bytes);
        ss_json_string(json, "address", block->address ? address : NULL);
        ss_json_string(json, "origin", ss_origin_name(block->origin));
        ss_write_frame(json, process, ss_stack_user_frame(process, block->stack));
    }
}

void ss_write_survivors(ss_json *json, const ss_trace *trace, const ss_survivors *found)
{
    SS_JSON_ARRAY (json, "ranks")
        for (size_t i = 0; i < trace->processes.count; i++)
            if (trace->processes.items[i]->role == SS_ROLE_RANK)
                SS_JSON_OBJECT (json, NULL)
                    write_rank(json, trace->processes.items[i], &found[i]);
}

static void print_rank(FILE *out, const ss_process *process, const ss_survivors *found, int64_t first)
{
    if (!found->is_judged) {
        ss_print_line(out, "rank %d: no verdict: it has %" PRId64 " such marks, and three are needed from %" PRId64,
                      process->rank, found->marks, first);
        return;
    }
    ss_print_line(out, "rank %d: blocks allocated between marks %" PRId64 " and %" PRId64 " that outlive the next: %zu",
                  process->rank, first, first + 1, found->blocks.count);
    if (!found->blocks.count)
        return;
    ss_table table = {.headings = ">size\tdevice\tallocated at"};
    SS_VEC_EACH (const ss_block, block, &found->blocks) {
        const ss_frame *frame = ss_stack_user_frame(process, block->stack);
        ss_table_bytes(&table, block->bytes);
        ss_table_cell(&table, "%s", ss_device_name(block->device).text);
        ss_table_cell_if(&table, frame, "%s:%" PRIu32, ss_text(process, frame->file), frame->line);
    }
    ss_table_print(&table, out);
}

void ss_print_survivors(FILE *out, const ss_trace *trace, const ss_survivors *found, int64_t first)
{
    for (size_t i = 0; i < trace->processes.count; i++)
        if (trace->processes.items[i]->role == SS_ROLE_RANK)
            print_rank(out, trace->processes.items[i], &found[i], first);
}
