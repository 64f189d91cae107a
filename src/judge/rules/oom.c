#include "analyze/memory/thresholds.h"
#include "analyze/memory/words.h"
#include "base/file.h"
#include "judge/wording.h"

enum { OWNERS_SHOWN = 5, LINES_SHOWN = 3, OWNERS_SHOWN_PER_LINE = 2, SMALLEST_LINE_SHOWN_ONE_IN = 100 };

static void explain(ss_rule_context *context, const ss_device_memory *memory, const ss_exhaustion *exhaustion)
{
    const ss_moment *moment = &memory->moments[exhaustion->moment];
    ss_buffer text = {0};
    ss_buffer_append_string(&text, moment->bytes ? "held: " : "no tensor was held");
    ss_describe_owners(&text, &moment->owners, OWNERS_SHOWN, ", ");
    const ss_holding_list *lines = &moment->holdings.groups[SS_GROUP_LINE];
    for (size_t i = 0; i < SS_MIN(lines->count, LINES_SHOWN); i++) {
        const ss_holding *line = &lines->items[i];
        if (!line->name || (i && line->bytes < moment->bytes / SMALLEST_LINE_SHOWN_ONE_IN))
            continue;
        ss_buffer_printf(&text, "\n%s from %s:%" PRIu32 " (", ss_format_bytes((double)line->bytes).text,
                         ss_path_base(line->name), line->line);
        ss_describe_owners(&text, &line->owners, OWNERS_SHOWN_PER_LINE, ", ");
        ss_buffer_append_string(&text, ")");
    }
    context->finding->evidence = ss_take_text(context, &text);
    int64_t idle = ss_wrapping_less(memory->reserved_at_failure, moment->bytes);
    if (exhaustion->request >= 0 && memory->reserved_at_failure > 0 && idle >= exhaustion->request)
        ss_explain(context, "the allocator had %s reserved and unused, but not in one piece",
                   ss_format_bytes((double)idle).text);
}

static void check(ss_rule_context *context)
{
    SS_VEC_EACH (const ss_exhausted_device, device, &context->results->exhaustions) {
        const ss_device_memory *memory = device->memory;
        ss_buffer text = {0};
        ss_exhaustion_headline(&text, memory, &device->exhaustion);
        ss_finding *finding = ss_add_finding(context, ss_take_text(context, &text));
        finding->rank = memory->process->rank;
        explain(context, memory, &device->exhaustion);
        ss_exhaustion_advice(&text, &device->exhaustion);
        finding->fix = ss_take_text(context, &text);
        const ss_moment *moment = &memory->moments[device->exhaustion.moment];
        ss_locate(context, memory->process, moment->stack);
        const ss_holding *largest = moment->holdings.groups[SS_GROUP_LINE].items;
        if (!finding->file && largest && largest->name)
            ss_locate_line(context, largest->name, largest->line);
    }
}

const ss_rule ss_oom_rule = {
    .kind = "oom",
    .when = "A request for memory failed, or the process was killed with signs that [memory ran "
            "out](memory.md#out-of-memory). The line is the request's, or the one that held most.",
    .urgency = SS_URGENCY_FATAL,
    .heading = "OOM",
    .view = "Memory",
    .scope = SS_WHOLE_RECORD,
    .needs = SS_FACT_EXHAUSTION,
    .fact_thresholds = SS_THRESHOLD_TABLE(SS_EXHAUSTION_THRESHOLDS),
    .check = check,
};
