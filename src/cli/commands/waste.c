#include "analyze/memory/waste.h"

#include "analyze/memory/holdings.h"
#include "base/file.h"
#include "base/units.h"
#include "cli/answer.h"
#include "cli/step_range.h"
#include "present/text.h"

#include <inttypes.h>

enum { DEFAULT_TOP = 10 };

static void append_line(ss_buffer *text, const char *before, ss_source_line line)
{
    if (line.file)
        ss_buffer_printf(text, "%s%s:%" PRId64, before, ss_path_base(line.file), line.line);
}

static void advise_on_lateness(ss_buffer *text, const ss_waste *fix)
{
    if (fix->owner == SS_OWNER_GRADIENT) {
        ss_buffer_append_string(text, "call zero_grad() straight after the optimizer's step");
    } else if (fix->never_used) {
        ss_buffer_append_string(text, "no operator uses it: do not make it, or `del` it at once");
    } else {
        ss_buffer_append_string(text, "`del` it after its last use");
        append_line(text, ", at ", fix->used_before);
    }
}

static const char *advise(ss_buffer *text, const ss_waste *fix)
{
    text->length = 0;
    if (fix->kind == SS_EARLY_ALLOCATION) {
        ss_buffer_append_string(text, "make it just before its first use");
        append_line(text, ", at ", fix->used_after);
        if (fix->is_rebound)
            ss_buffer_append_string(text, ", and `del` it after its last, or the one before stays until then");
    } else if (fix->kind == SS_LATE_RELEASE) {
        advise_on_lateness(text, fix);
    } else {
        ss_buffer_append_string(text, fix->owner == SS_OWNER_ACTIVATION ? "recompute (checkpoint) or offload it"
                                                                        : "drop or offload it");
        ss_buffer_append_string(text, " while it waits");
        append_line(text, " for its use at ", fix->used_after);
    }
    return ss_buffer_text(text);
}

static void write_line(ss_json *json, const char *key, ss_source_line line)
{
    if (key && !line.file) {
        ss_json_null(json, key);
        return;
    }
    if (key)
        ss_json_begin_object(json, key);
    ss_json_string(json, "file", line.file);
    ss_json_count(json, "line", line.file ? line.line : SS_UNKNOWN);
    if (key)
        ss_json_end_object(json);
}

static void write_fix(ss_json *json, const ss_waste *fix)
{
    ss_buffer advice = {0};
    ss_json_begin_object(json, NULL);
    ss_json_string(json, "kind", ss_waste_kind_name(fix->kind));
    ss_json_int(json, "saves_bytes", fix->saves);
    write_line(json, NULL, fix->allocated);
    ss_json_string(json, "owner", ss_owner_name(fix->owner));
    ss_json_int(json, "block_bytes", fix->block_bytes);
    ss_json_int(json, "count", fix->blocks);
    write_line(json, "used_before", fix->used_before);
    write_line(json, "used_after", fix->used_after);
    ss_json_string(json, "advice", advise(&advice, fix));
    ss_json_end_object(json);
    ss_buffer_release(&advice);
}

static void write_json(const ss_trace *trace, const ss_wastes *wastes)
{
    ss_json json = ss_begin_json(trace);
    ss_json_begin_array(&json, "devices");
    SS_VEC_EACH (const ss_device_waste, device, wastes) {
        ss_json_begin_object(&json, NULL);
        ss_json_int(&json, "rank", device->process->rank);
        ss_json_string(&json, "device", ss_device_name(device->device).text);
        ss_json_int(&json, "peak_bytes", device->peak_bytes);
        ss_json_int(&json, "saves_together_bytes", device->saves_together);
        ss_json_bool(&json, "has_compiled_code", device->has_compiled_code);
        ss_json_begin_array(&json, "waste");
        SS_VEC_EACH (const ss_waste, fix, &device->fixes)
            write_fix(&json, fix);
        ss_json_end_array(&json);
        ss_json_end_object(&json);
    }
    ss_json_end_array(&json);
    ss_end_json(&json);
}

static ss_formatted share_of_peak(const ss_device_waste *device, int64_t bytes)
{
    return ss_format_percent((double)bytes / (double)SS_MAX(device->peak_bytes, 1));
}

static void print_fix(const ss_device_waste *device, const ss_waste *fix)
{
    static const char *const words[SS_WASTE_KIND_COUNT] = {"allocated early", "released late", "idle"};
    ss_buffer text = {0};
    ss_buffer_printf(&text, "%s: %s", words[fix->kind], ss_owner_in_words(fix->owner));
    append_line(&text, " from ", fix->allocated);
    ss_print_line(stdout, "%10s %5s  %s", ss_format_bytes((double)fix->saves).text,
                  share_of_peak(device, fix->saves).text, ss_buffer_text(&text));
    ss_print_line(stdout, "%18s%s", "", advise(&text, fix));
    ss_buffer_release(&text);
}

static void print_device(const ss_device_waste *device, size_t top, bool several_ranks)
{
    if (several_ranks)
        printf("rank %d, ", device->process->rank);
    printf("%s: peak %s. %s\n", ss_device_name(device->device).text, ss_format_bytes((double)device->peak_bytes).text,
           device->fixes.count ? "What each fix alone would save:\n" : "No single fix would lower it.");
    size_t count = top ? SS_MIN(top, device->fixes.count) : device->fixes.count;
    for (size_t i = 0; i < count; i++)
        print_fix(device, &device->fixes.items[i]);
    if (count < device->fixes.count)
        printf("and %zu more; --top 0 shows them all\n", device->fixes.count - count);
    if (device->saves_together > 0)
        printf("\nFixing every early allocation and late release would save %s (%s).\n",
               ss_format_bytes((double)device->saves_together).text,
               share_of_peak(device, device->saves_together).text);
    if (device->has_compiled_code)
        puts("Compiled code does not show which tensors it uses, so no wait across it was judged.");
}

static ss_status answer(ss_trace *trace, const ss_arguments *arguments, ss_error *err)
{
    int64_t top = DEFAULT_TOP;
    ss_step_range steps;
    SS_TRY(ss_argument_number(arguments, "top", &top, err));
    SS_TRY(ss_argument_steps(arguments, &steps, err));
    int64_t idle_operators = SS_UNKNOWN;
    SS_TRY(ss_argument_number(arguments, "idle", &idle_operators, err));
    ss_wastes wastes;
    ss_status status = ss_waste_analyze(trace, steps, idle_operators, &wastes, err);
    bool wants_json = ss_argument_text(arguments, "json");
    if (status == SS_OK && wants_json)
        write_json(trace, &wastes);
    else if (status == SS_OK && !wastes.count)
        puts("No allocations are on record.");
    for (size_t i = 0; status == SS_OK && !wants_json && i < wastes.count; i++) {
        if (i)
            putchar('\n');
        print_device(&wastes.items[i], (size_t)top, ss_vec_last(&wastes)->process->rank != 0);
    }
    ss_wastes_release(&wastes);
    return status;
}

const ss_command ss_command_waste = {
    .name = "waste",
    .purpose = "memory allocated early, released late or left idle, by how much of the peak a fix saves",
    .operands = "[PATH...]",
    .example = "stepscope run --level full train.py && stepscope waste",
    .options =
        (const ss_option[]){{"idle", 0, "N", "a block is idle when more than N operators run between two of its uses"},
                            SS_OPTION_STEPS,
                            SS_OPTION_RANK,
                            SS_OPTION_TOP,
                            SS_OPTION_JSON,
                            {0}},
    .max_operands = SIZE_MAX,
    .answer = answer,
};
