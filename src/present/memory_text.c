#include "analyze/memory/owners.h"
#include "analyze/memory/words.h"
#include "present/parts.h"

static const char *const moment_words[SS_MOMENT_COUNT] = {[SS_AT_PEAK] = "at the peak",
                                                          [SS_AFTER_STEP] = "after the last step",
                                                          [SS_AT_CHOSEN] = "at that moment",
                                                          [SS_AT_FAILURE] = "when it ran out",
                                                          [SS_AT_END] = "at the end"};

static void add_bytes(ss_table *table, int64_t bytes)
{
    ss_table_bytes_if(table, bytes, bytes);
}

static void print_heading(FILE *out, const ss_device_memory *memory, bool several_ranks)
{
    const ss_moment *peak = &memory->moments[SS_AT_PEAK];
    ss_buffer text = {0};
    if (several_ranks)
        ss_buffer_printf(&text, "rank %d, ", memory->process->rank);
    ss_buffer_printf(&text, "%s: peak %s", ss_device_name(memory->device).text,
                     ss_format_bytes((double)peak->bytes).text);
    if (memory->unseen_bytes)
        ss_buffer_printf(&text,
                         ", in a part that is missing; the highest moment on record is %s lower (counted as other)",
                         ss_format_bytes((double)memory->unseen_bytes).text);
    ss_describe_moment(&text, memory->process, peak);
    ss_print_buffer(out, "", &text);
}

static void print_owners(FILE *out, const ss_device_memory *memory, ss_moment_kind shown)
{
    const ss_moment *columns[SS_MOMENT_COUNT] = {&memory->moments[shown]};
    size_t count = 1;
    ss_buffer headings = {0};
    ss_buffer_printf(&headings, "owner\t>%s\t>share", moment_words[shown]);
    for (ss_moment_kind kind = SS_AT_PEAK; kind <= SS_AFTER_STEP; kind++) {
        if (kind != shown && memory->moments[kind].exists) {
            columns[count++] = &memory->moments[kind];
            ss_buffer_printf(&headings, "\t>%s", moment_words[kind]);
        }
    }
    /* An owner that only the other columns have still gets a row, at the bottom. */
    ss_by_owner weights = columns[0]->owners;
    for (size_t owner = 0; owner < SS_OWNER_COUNT; owner++)
        for (size_t column = 1; column < count && !weights.bytes[owner]; column++)
            weights.bytes[owner] = columns[column]->owners.bytes[owner] > 0;
    ss_owner order[SS_OWNER_COUNT];
    size_t rows = ss_by_owner_rank(&weights, order);
    ss_table table = {ss_buffer_text(&headings), .is_spaced = true};
    for (size_t row = 0; row <= rows; row++) {
        ss_table_cell(&table, "%s", row < rows ? ss_owner_in_words(order[row]) : "total");
        for (size_t column = 0; column < count; column++) {
            int64_t bytes = row < rows ? columns[column]->owners.bytes[order[row]] : columns[column]->bytes;
            add_bytes(&table, bytes);
            if (!column)
                ss_table_share(&table, (double)bytes, (double)columns[0]->bytes);
        }
    }
    ss_table_print(&table, out);
    ss_buffer_release(&headings);
}

static bool has_names(const ss_holding_list *list)
{
    return list->count > 1 || (list->count && list->items[0].name);
}

static void print_holdings(FILE *out, const ss_moment *moment, ss_grouping by, const ss_memory_view *view)
{
    static const char *const nouns[SS_GROUPING_COUNT] = {"line", "module", "label"};
    const ss_holding_list *list = &moment->holdings.groups[by];
    if (view->grouping >= 0 ? view->grouping != (int)by : !has_names(list))
        return;
    char headings[96];
    snprintf(headings, sizeof headings, ">%s\t>share\t>blocks\t%s\towners", moment_words[view->moment], nouns[by]);
    ss_table table = {headings, .is_spaced = true};
    ss_buffer owners = {0};
    SS_VEC_EACH (const ss_holding, holding, SS_VEC_FIRST(list, view->top)) {
        add_bytes(&table, holding->bytes);
        ss_table_share(&table, (double)holding->bytes, (double)moment->bytes);
        ss_table_count(&table, holding->blocks);
        if (!holding->name)
            ss_table_cell(&table, "(no %s)", nouns[by]);
        else if (by == SS_GROUP_LINE)
            ss_table_cell(&table, "%s:%" PRIu32, holding->name, holding->line);
        else
            ss_table_cell(&table, "%s", holding->name);
        owners.length = 0;
        ss_describe_owners(&owners, &holding->owners, 3, ", ");
        ss_table_cell(&table, "%s", ss_buffer_text(&owners));
    }
    ss_table_print(&table, out);
    if (view->top < list->count)
        ss_print_line(out, "and %s more; --top 0 shows them all",
                      ss_format_count((int64_t)(list->count - view->top)).text);
    ss_buffer_release(&owners);
}

static void print_steps(FILE *out, const ss_device_memory *memory)
{
    ss_by_owner largest = {0};
    SS_VEC_EACH (const ss_step_memory, step, &memory->steps)
        for (size_t owner = 0; owner < SS_OWNER_COUNT; owner++)
            largest.bytes[owner] = SS_MAX(largest.bytes[owner], step->after.bytes[owner]);
    ss_owner order[SS_OWNER_COUNT];
    size_t count = ss_by_owner_rank(&largest, order);
    ss_buffer headings = {0};
    ss_buffer_append_string(&headings, ">step\t>peak\t>after it");
    for (size_t i = 0; i < count; i++)
        ss_buffer_printf(&headings, "\t>%s", ss_owner_in_words(order[i]));
    ss_table table = {ss_buffer_text(&headings), .is_spaced = true};
    SS_VEC_EACH (const ss_step_memory, step, &memory->steps) {
        ss_table_cell(&table, "%zu", memory->process->cycle.steps_before + step->step);
        add_bytes(&table, step->peak_bytes);
        add_bytes(&table, ss_by_owner_total(&step->after));
        for (size_t i = 0; i < count; i++)
            add_bytes(&table, step->after.bytes[order[i]]);
    }
    ss_table_print(&table, out);
    ss_buffer_release(&headings);
}

/* The step log keeps one peak a step, with no device. It is this device's if no other device ever held as much. */
static int64_t logged_peak(const ss_device_memory *memory, const ss_step *step)
{
    SS_VEC_EACH (const ss_device_peak, other, &memory->process->peaks)
        if (other->device != memory->device && other->bytes >= step->peak_bytes)
            return SS_UNKNOWN;
    return step->peak_bytes;
}

static void print_chart(FILE *out, const ss_device_memory *memory, ss_step_range range)
{
    const ss_steps *steps = ss_process_main_steps(memory->process);
    size_t first = 0;
    size_t end = steps->count;
    if (range.chosen)
        ss_step_range_pick(range, memory->process, &first, &end);
    int64_t *peaks = first < end ? calloc(end - first, sizeof *peaks) : NULL;
    if (!peaks)
        return;
    for (size_t i = first; memory->has_gaps && i < end; i++)
        peaks[i - first] = logged_peak(memory, &steps->items[i]);
    SS_VEC_EACH (const ss_step_memory, step, &memory->steps)
        if (step->step >= first && step->step < end)
            peaks[step->step - first] = step->peak_bytes;
    ss_chart_print(out, &(ss_chart){"step peak", peaks, sizeof *peaks, end - first, ss_format_bytes},
                   ss_terminal_columns(out));
    if (memory->has_gaps && memory->steps.count < end - first)
        ss_print_line(out, "%s of these %s steps have lost their events, and so their owners",
                      ss_format_count((int64_t)(end - first - memory->steps.count)).text,
                      ss_format_count((int64_t)(end - first)).text);
    free(peaks);
}

static void print_exhaustion(FILE *out, const ss_device_memory *memory, const ss_exhaustion *exhaustion)
{
    ss_buffer text = {0};
    ss_exhaustion_headline(&text, memory, exhaustion);
    ss_print_buffer(out, "", &text);
    ss_exhaustion_advice(&text, exhaustion);
    if (text.length)
        ss_print_line(out, "%s", ss_buffer_text(&text));
    ss_buffer_release(&text);
}

static void print_device(FILE *out, const ss_device_memory *memory, ss_memory_view view)
{
    ss_exhaustion exhaustion = ss_exhaustion_explain(memory);
    if (exhaustion.kind != SS_ENDED_WELL)
        print_exhaustion(out, memory, &exhaustion);
    if (!view.moment_is_chosen && exhaustion.kind != SS_ENDED_WELL && exhaustion.kind != SS_REQUEST_RECOVERED)
        view.moment = exhaustion.moment;
    if (!memory->moments[view.moment].exists) {
        ss_print_line(out, "Nothing is on record %s.", moment_words[view.moment]);
        return;
    }
    print_chart(out, memory, view.steps);
    print_owners(out, memory, view.moment);
    for (int by = 0; by < SS_GROUPING_COUNT; by++)
        print_holdings(out, &memory->moments[view.moment], by, &view);
    if (view.per_step)
        print_steps(out, memory);
}

void ss_print_memory(FILE *out, const ss_memory *memory, const ss_pools *pools, const ss_memory_view *view)
{
    if (!memory->count)
        ss_print_line(
            out,
            "No allocations are on record. `stepscope run` records them; torch.profiler needs profile_memory=True.");
    bool guessed = false;
    SS_VEC_EACH (const ss_device_memory, device, memory) {
        if (device != memory->items)
            fputc('\n', out);
        print_heading(out, device, ss_vec_last(memory)->process->rank != 0);
        print_device(out, device, *view);
        ss_print_pool(out, pools, device->process->rank, device->device);
        const ss_by_owner *owners = &device->moments[SS_AT_PEAK].owners;
        guessed |= !ss_owners_were_stated(device->process) && !owners->bytes[SS_OWNER_PARAMETER];
    }
    if (guessed)
        fputs("\nThis record does not name a model's tensors, so parameters and buffers are among `other`.\n", out);
}
