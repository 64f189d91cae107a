#include "analyze/leaks/wording.h"
#include "analyze/results.h"
#include "base/units.h"
#include "cli/answer.h"
#include "present/leaks/json.h"
#include "present/leaks/survivors.h"
#include "present/text.h"

enum { DEFAULT_TOP = 10, LINES_SHOWN = 5 };

/* Prints the buffer as one of a finding's indented lines, and empties it. */
static void print_detail(const char *label, ss_buffer *text)
{
    if (text->length)
        ss_print_line(stdout, "%-11s%-13s%s", "", label, ss_buffer_text(text));
    text->length = 0;
}

static void print_other_lines(const ss_growth *growth, ss_buffer *text)
{
    for (size_t i = 1; i < SS_MIN(growth->lines.count, LINES_SHOWN); i++) {
        ss_growth_place(growth, &growth->lines.items[i], text);
        ss_buffer_printf(text, "   %s of it",
                         ss_format_percent(growth->lines.items[i].bytes_per_step / growth->bytes_per_step).text);
        print_detail("and at", text);
    }
    if (growth->lines.count > LINES_SHOWN)
        ss_buffer_printf(text, "%zu more lines", growth->lines.count - LINES_SHOWN);
    print_detail("and at", text);
}

static void print_growth(const ss_growth *growth, bool name_rank)
{
    ss_buffer text = {0};
    if (name_rank)
        ss_buffer_printf(&text, "rank %d: ", growth->process->rank);
    ss_growth_headline(growth, &text);
    ss_print_line(stdout, "%-11s%s", growth->verdict == SS_VERDICT_LEAK ? "LEAK" : ss_verdict_name(growth->verdict),
                  ss_buffer_text(&text));
    text.length = 0;
    ss_growth_origin(growth, &text);
    print_detail("allocated at", &text);
    print_other_lines(growth, &text);
    if (growth->held_by)
        ss_buffer_append_string(&text, growth->held_by);
    print_detail("held by", &text);
    int64_t earlier = (int64_t)growth->process->cycle.steps_before;
    ss_buffer_printf(&text, "%s %s to %s: %s", growth->per_evaluation ? "evaluation batches" : "steps",
                     ss_format_count(earlier + growth->first_step).text,
                     ss_format_count(earlier + growth->last_step).text, growth->reason);
    print_detail("grew over", &text);
    ss_buffer_release(&text);
}

static void print_growths(const ss_growths *growths, size_t top, bool name_ranks)
{
    size_t shown = top ? SS_MIN(top, growths->count) : growths->count;
    for (size_t i = 0; i < shown; i++) {
        putchar('\n');
        print_growth(&growths->items[i], name_ranks);
    }
    if (shown < growths->count)
        ss_print_line(stdout, "and %zu more; --top 0 shows them all", growths->count - shown);
}

static void print_leaks(const ss_trace *trace, const ss_leaks *leaks, size_t top)
{
    bool name_ranks = false;
    for (size_t i = 0; i < trace->processes.count; i++)
        name_ranks |= trace->processes.items[i]->rank > 0;
    ss_print_line(stdout, "%s", leaks->headline);
    print_growths(&leaks->leaks, top, name_ranks);
    print_growths(&leaks->growth, top, name_ranks);
}

static ss_status give_verdicts(ss_trace *trace, const ss_arguments *arguments, ss_error *err)
{
    int64_t top = DEFAULT_TOP;
    SS_TRY(ss_argument_number(arguments, "top", &top, err));
    ss_results results;
    ss_status status = ss_results_compute(trace, NULL, SS_FACT_LEAKS, &results, err);
    const ss_leaks *leaks = ss_results_leaks(&results);
    if (status == SS_OK && ss_argument_text(arguments, "json")) {
        ss_json json = ss_begin_json(trace);
        ss_json_string(&json, "missing", leaks->missing);
        ss_json_int(&json, "steps", leaks->steps);
        ss_write_growths(&json, "leaks", &leaks->leaks);
        ss_write_growths(&json, "growth", &leaks->growth);
        ss_end_json(&json);
    } else if (status == SS_OK) {
        print_leaks(trace, leaks, (size_t)top);
    }
    ss_results_release(&results);
    return status;
}

static ss_status answer(ss_trace *trace, const ss_arguments *arguments, ss_error *err)
{
    const char *mark = ss_argument_text(arguments, "between");
    if (!mark && ss_argument_text(arguments, "from"))
        return ss_fail(err, SS_ERR_USAGE, "--from goes with --between");
    if (!mark)
        return give_verdicts(trace, arguments, err);
    int64_t first = 0;
    SS_TRY(ss_argument_number(arguments, "from", &first, err));
    return ss_answer_survivors(trace, mark, first, ss_argument_text(arguments, "json"), err);
}

const ss_command ss_command_leaks = {
    .name = "leaks",
    .purpose = "which memory keeps growing, where it is allocated, and what holds it",
    .operands = "[PATH...]",
    .example = "stepscope leaks",
    .options = (const ss_option[]){{"between", 0, "MARK",
                                    "instead, what is allocated between two such marks and outlives the third"},
                                   {"from", 0, "N", "the first of those marks, counted from 0"},
                                   SS_OPTION_RANK,
                                   SS_OPTION_TOP,
                                   SS_OPTION_JSON,
                                   {0}},
    .max_operands = SIZE_MAX,
    .answer = answer,
};
