#include "present/text.h"
#include "base/units.h"
#include "present/ranks/output.h"
#include "present/summary/text.h"
#include "present/table.h"

typedef SS_VEC(const ss_rank *) rank_rows;

static int compare_numbers(const void *left, const void *right)
{
    return SS_COMPARE(*(const ss_rank *const *)left, *(const ss_rank *const *)right);
}

static int compare_interest(const void *left, const void *right)
{
    const ss_rank *a = *(const ss_rank *const *)left;
    const ss_rank *b = *(const ss_rank *const *)right;
    if (a->holds_up != b->holds_up)
        return a->holds_up ? -1 : 1;
    return a->lateness.time != b->lateness.time ? SS_COMPARE(b->lateness.time, a->lateness.time) : SS_COMPARE(a, b);
}

static void add_time(ss_table *table, bool is_known, ss_time time)
{
    ss_table_cell(table, "%s", is_known && time >= 0 ? ss_format_time((double)time).text : "-");
}

static void add_row(ss_table *table, const ss_rank *rank, bool has_clocks)
{
    const ss_timing *timing = &rank->digest.timing;
    ss_table_cell(table, "%d", timing->process->rank);
    ss_table_cell(table, "%s", *timing->process->host ? timing->process->host : "-");
    ss_table_cell(table, "%s", ss_format_count((int64_t)timing->step_count).text);
    add_time(table, timing->steady.count, timing->steady.mean);
    add_time(table, true, rank->working);
    add_time(table, true, rank->waiting);
    for (int phase = 0; phase < SS_PHASE_COUNT; phase++)
        if (phase != SS_PHASE_COMMUNICATION)
            add_time(table, timing->steady.count, timing->steady.phases[phase]);
    ss_table_cell(table, "%s",
                  rank->matched ? ss_format_percent((double)rank->came_last / (double)rank->matched).text : "-");
    if (has_clocks && rank->clock_spread >= 0)
        ss_table_cell(table, "%s%s", rank->clock_offset < 0 ? "-" : "+",
                      ss_format_time((double)llabs(rank->clock_offset)).text);
    else
        ss_table_cell(table, "-");
}

static void print_verdicts(const ss_ranks *ranks, ss_findings *findings)
{
    SS_VEC_EACH (const ss_finding, finding, &findings->list)
        ss_print_finding(stdout, finding, "");
    if (!ranks->straggler && ranks->undecided)
        ss_print_line(stdout, "no verdict on stragglers: %s", ranks->undecided);
    else if (!ranks->straggler)
        ss_print_line(stdout, "no straggler");
    if (ranks->missing.count)
        ss_print_line(stdout, "missing: %s of the job's %d", ss_describe_ranks(findings, &ranks->missing),
                      ranks->world_size);
}

static void print_last_activities(const ss_ranks *ranks, const rank_rows *rows, ss_findings *findings)
{
    bool broke_off = ranks->halt.kind != SS_HALT_NONE;
    SS_VEC_EACH (const ss_rank, rank, &ranks->list)
        broke_off |= rank->digest.ending >= SS_RANK_KILLED;
    if (!broke_off)
        return;
    putchar('\n');
    for (size_t i = 0; i < rows->count; i++)
        ss_print_line(stdout, "rank %d: %s", ss_digest_rank(&rows->items[i]->digest),
                      ss_describe_last_activity(findings, &rows->items[i]->digest));
}

void ss_print_ranks(const ss_ranks *ranks, ss_findings *findings, size_t top)
{
    rank_rows rows = {0};
    SS_VEC_EACH (const ss_rank, rank, &ranks->list)
        findings->out_of_memory |= !ss_vec_push(&rows, rank);
    ss_vec_sort(&rows, compare_interest);
    rows.count = SS_MIN(rows.count, top);
    ss_vec_sort(&rows, compare_numbers);

    print_verdicts(ranks, findings);
    putchar('\n');
    ss_table table = {.headings = ">rank\thost\t>steps\t>step\t>working\t>waiting\t>data\t>forward\t>backward\t"
                                  ">optimizer\t>other\t>came last\t>clock"};
    for (size_t i = 0; i < rows.count; i++)
        add_row(&table, rows.items[i], ranks->reference != NULL);
    ss_table_print(&table, stdout);
    if (rows.count < ranks->list.count)
        ss_print_line(stdout, "these are the latest %zu of %s ranks; --top 0 shows all", rows.count,
                      ss_format_count((int64_t)ranks->list.count).text);
    print_last_activities(ranks, &rows, findings);
    ss_vec_release(&rows);
}
