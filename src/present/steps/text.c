#include "present/text.h"
#include "model/stack.h"
#include "present/chart.h"
#include "present/steps/output.h"
#include "present/table.h"
#include "present/terminal.h"
#include "present/timing.h"

#include <inttypes.h>

#define PHASE_HEADINGS "\t>data\t>forward\t>backward\t>optimizer\t>communication\t>other"

static void add_time(ss_table *table, double time)
{
    ss_table_cell(table, "%s", time > 0 ? ss_format_time(time).text : "-");
}

static void add_share(ss_table *table, double time, const ss_series *series)
{
    ss_table_cell(table, "%s", time > 0 ? ss_format_percent(time / (double)SS_MAX(series->mean, 1)).text : "-");
}

/* Of the steps that the cost comes from, which at level light are slower than the rest. */
static void add_surveyed_share(ss_table *table, double cost, const ss_stack_times *stack_times)
{
    ss_table_cell(table, "%s", cost > 0 ? ss_format_percent(cost / SS_MAX(stack_times->time_covered, 1.0)).text : "-");
}

static void add_peak(ss_table *table, int64_t bytes)
{
    ss_table_cell(table, "%s", bytes >= 0 ? ss_format_bytes((double)bytes).text : "-");
}

static void add_series(ss_table *table, const char *name, const ss_series *series)
{
    if (!series->count)
        return;
    ss_table_cell(table, "%s", name);
    ss_table_cell(table, "%s", ss_format_count((int64_t)series->count).text);
    add_time(table, (double)series->median);
    add_time(table, (double)series->mean);
    add_time(table, (double)series->p95);
    add_time(table, (double)series->longest);
    ss_table_cell(table, "%s", ss_format_rate(series->samples_per_second).text);
    add_peak(table, series->peak_bytes);
}

static void print_series(const ss_timing *timing)
{
    ss_table table = {.headings = "\t>steps\t>median\t>mean\t>p95\t>longest\t>samples/s\t>peak"};
    add_series(&table, timing->process->steps.count ? "steady" : "evaluation", &timing->steady);
    add_series(&table, "warm-up", &timing->warm_up);
    add_series(&table, "evaluation", &timing->evaluation);
    ss_table_print(&table, stdout);
    const ss_step *steps = ss_steady_steps(timing);
    ss_chart_print(stdout,
                   &(ss_chart){"by step", &steps->duration, sizeof *steps, timing->steady.count, ss_format_time},
                   ss_terminal_columns(stdout));
}

static void print_phases(const ss_rank_steps *rank)
{
    const ss_timing *timing = rank->stack_times.timing;
    ss_table table = {.headings = "phase\t>mean\t>share"};
    for (int phase = 0; phase < SS_PHASE_COUNT; phase++) {
        ss_table_cell(&table, "%s", ss_phase_name(phase));
        add_time(&table, (double)timing->steady.phases[phase]);
        add_share(&table, (double)timing->steady.phases[phase], &timing->steady);
    }
    putchar('\n');
    ss_table_print(&table, stdout);
    ss_print_timing_remarks(stdout, "", timing, ss_stack_times_compiled_share(&rank->stack_times));
}

static void print_modules(const ss_rank_steps *rank, size_t top)
{
    const ss_timing *timing = rank->stack_times.timing;
    ss_table table = {.headings = ">share\t>forward\t>backward\t>self\tmodule\tclass"};
    for (size_t i = 0; i < SS_MIN(top, rank->modules.count); i++) {
        const ss_module_cost *module = &rank->modules.items[i];
        add_surveyed_share(&table, module->forward + module->backward, &rank->stack_times);
        add_time(&table, ss_per_step(rank, module->forward));
        add_time(&table, ss_per_step(rank, module->backward));
        add_time(&table, ss_per_step(rank, module->self_forward + module->self_backward));
        ss_table_cell(&table, "%s", ss_text(timing->process, module->path));
        ss_table_cell(&table, "%s", ss_text(timing->process, module->type));
    }
    putchar('\n');
    ss_table_print(&table, stdout);
}

static void print_lines(const ss_rank_steps *rank, size_t top)
{
    const ss_timing *timing = rank->stack_times.timing;
    ss_table table = {.headings = ">share\t>own\t>backward\t>between operators\tline"};
    for (size_t i = 0; i < SS_MIN(top, rank->lines.count); i++) {
        const double *of = rank->lines.items[i].of;
        const ss_frame *frame = ss_stack_user_frame(timing->process, rank->lines.items[i].stack);
        add_surveyed_share(&table, of[SS_MEASURE_FORWARD] + of[SS_MEASURE_BACKWARD], &rank->stack_times);
        add_time(&table, ss_per_step(rank, of[SS_MEASURE_FORWARD]));
        add_time(&table, ss_per_step(rank, of[SS_MEASURE_BACKWARD]));
        add_time(&table, ss_per_step(rank, of[SS_MEASURE_PYTHON]));
        ss_table_cell(&table, "%s:%" PRIu32, ss_text(timing->process, frame->file), frame->line);
    }
    putchar('\n');
    ss_table_print(&table, stdout);
}

static void print_each(const ss_timing *timing)
{
    ss_table table = {.headings = ">step\t>time" PHASE_HEADINGS "\t>peak"};
    size_t first = timing->first_steady - timing->warm_up.count ? timing->first_steady : 0;
    for (size_t i = first; i < timing->first_steady + timing->steady.count; i++) {
        const ss_step *step = &timing->steps->items[i];
        ss_table_cell(&table, "%zu", i);
        add_time(&table, (double)step->duration);
        for (int phase = 0; phase < SS_PHASE_COUNT; phase++)
            add_time(&table, (double)step->phases[phase]);
        add_peak(&table, step->peak_bytes);
    }
    putchar('\n');
    ss_table_print(&table, stdout);
}

static void print_places(const ss_rank_steps *rank, size_t top)
{
    const ss_stack_times *stack_times = &rank->stack_times;
    if (!stack_times->steps_covered && ss_process_is_capture(stack_times->timing->process)) {
        ss_print_line(stdout, "no modules or lines: the record lacks the operators of these steps");
        return;
    }
    if (rank->modules.count)
        print_modules(rank, top);
    if (rank->lines.count)
        print_lines(rank, top);
    if (!rank->lines.count && !ss_process_is_capture(stack_times->timing->process))
        ss_print_line(stdout, "no modules or lines: the record has no stacks; give torch.profiler with_stack=True");
    else if (stack_times->steps_covered && stack_times->steps_covered < stack_times->timing->steady.count)
        ss_print_line(
            stdout, "modules and lines are from %s steps%s", ss_format_count((int64_t)stack_times->steps_covered).text,
            stack_times->cut_short ? "; --steps chooses others" : ", since the record lacks the others' operators");
    if (rank->lines.count > top || rank->modules.count > top)
        ss_print_line(stdout, "--top 0 shows every module and line");
}

static void print_ranks(const ss_rank_steps *ranks, size_t count)
{
    ss_table table = {.headings = ">rank\t>steps\t>median\t>p95\t>samples/s" PHASE_HEADINGS};
    for (size_t i = 0; i < count; i++) {
        const ss_timing *timing = ranks[i].stack_times.timing;
        ss_table_cell(&table, "%d", timing->process->rank);
        ss_table_cell(&table, "%s", ss_format_count((int64_t)timing->steps->count).text);
        add_time(&table, (double)timing->steady.median);
        add_time(&table, (double)timing->steady.p95);
        ss_table_cell(&table, "%s", ss_format_rate(timing->steady.samples_per_second).text);
        for (int phase = 0; phase < SS_PHASE_COUNT; phase++)
            add_share(&table, (double)timing->steady.phases[phase], &timing->steady);
    }
    ss_table_print(&table, stdout);
    putchar('\n');
}

void ss_print_steps(const ss_trace *trace, const ss_rank_steps *ranks, size_t count, ss_steps_view view)
{
    size_t shown = 0;
    while (shown < count && !ranks[shown].stack_times.timing->steady.count)
        shown++;
    if (shown == count) {
        ss_print_line(stdout, "no steps were found; %s", ss_no_steps_advice(trace));
        return;
    }
    const ss_rank_steps *rank = &ranks[shown];
    if (count > 1) {
        print_ranks(ranks, count);
        ss_print_line(stdout, "rank %d in detail; --rank chooses another", rank->stack_times.timing->process->rank);
    }
    print_series(rank->stack_times.timing);
    print_phases(rank);
    ss_print_pace(stdout, rank->stack_times.timing->process, &rank->pace, view.top);
    print_places(rank, view.top);
    if (view.each)
        print_each(rank->stack_times.timing);
}
