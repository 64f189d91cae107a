#include "analyze/memory/holdings.h"
#include "base/file.h"
#include "present/parts.h"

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

static void write_fix(ss_json *json, const ss_waste *fix)
{
    ss_buffer advice = {0};
    ss_json_string(json, "kind", ss_waste_kind_name(fix->kind));
    ss_json_int(json, "saves_bytes", fix->saves);
    ss_write_line(json, fix->allocated.file, fix->allocated.line);
    ss_json_string(json, "owner", ss_owner_name(fix->owner));
    ss_json_int(json, "block_bytes", fix->block_bytes);
    ss_json_int(json, "count", fix->blocks);
    SS_JSON_OBJECT_IF (json, "used_before", fix->used_before.file)
        ss_write_line(json, fix->used_before.file, fix->used_before.line);
    SS_JSON_OBJECT_IF (json, "used_after", fix->used_after.file)
        ss_write_line(json, fix->used_after.file, fix->used_after.line);
    ss_json_string(json, "advice", advise(&advice, fix));
    ss_buffer_release(&advice);
}

void ss_write_waste(ss_json *json, const ss_wastes *wastes)
{
    SS_JSON_EACH (json, "devices", const ss_device_waste, device, wastes) {
        ss_json_int(json, "rank", device->process->rank);
        ss_json_string(json, "device", ss_device_name(device->device).text);
        ss_json_int(json, "peak_bytes", device->peak_bytes);
        ss_json_int(json, "saves_together_bytes", device->saves_together);
        ss_json_bool(json, "has_compiled_code", device->has_compiled_code);
        SS_JSON_EACH (json, "waste", const ss_waste, fix, &device->fixes)
            write_fix(json, fix);
    }
}

static ss_formatted share_of_peak(const ss_device_waste *device, int64_t bytes)
{
    return ss_format_percent((double)bytes / (double)SS_MAX(device->peak_bytes, 1));
}

static void print_fix(FILE *out, const ss_device_waste *device, const ss_waste *fix)
{
    static const char *const words[SS_WASTE_KIND_COUNT] = {"allocated early", "released late", "idle"};
    ss_buffer text = {0};
    ss_buffer_printf(&text, "%s: %s", words[fix->kind], ss_owner_in_words(fix->owner));
    append_line(&text, " from ", fix->allocated);
    ss_print_line(out, "%10s %5s  %s", ss_format_bytes((double)fix->saves).text, share_of_peak(device, fix->saves).text,
                  ss_buffer_text(&text));
    ss_print_line(out, "%18s%s", "", advise(&text, fix));
    ss_buffer_release(&text);
}

static void print_device(FILE *out, const ss_device_waste *device, size_t top, bool several_ranks)
{
    if (several_ranks)
        fprintf(out, "rank %d, ", device->process->rank);
    fprintf(out, "%s: peak %s. %s\n", ss_device_name(device->device).text,
            ss_format_bytes((double)device->peak_bytes).text,
            device->fixes.count ? "What each fix alone would save:\n" : "No single fix would lower it.");
    SS_VEC_EACH (const ss_waste, fix, SS_VEC_FIRST(&device->fixes, top))
        print_fix(out, device, fix);
    if (top < device->fixes.count)
        fprintf(out, "and %zu more; --top 0 shows them all\n", device->fixes.count - top);
    if (device->saves_together > 0)
        fprintf(out, "\nFixing every early allocation and late release would save %s (%s).\n",
                ss_format_bytes((double)device->saves_together).text,
                share_of_peak(device, device->saves_together).text);
    if (device->has_compiled_code)
        ss_print_line(out, "Compiled code does not show which tensors it uses, so no wait across it was judged.");
}

void ss_print_waste(FILE *out, const ss_wastes *wastes, size_t top)
{
    if (!wastes->count)
        ss_print_line(out, "No allocations are on record.");
    SS_VEC_EACH (const ss_device_waste, device, wastes) {
        if (device != wastes->items)
            fputc('\n', out);
        print_device(out, device, top, ss_vec_last(wastes)->process->rank != 0);
    }
}
