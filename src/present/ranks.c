#include "present/parts.h"

/* A rank's number comes from a file, and may be anything. */
enum { MOST_MISSING_LISTED = 1 << 20 };

static void write_rank(ss_json *json, const ss_rank *rank, bool has_clocks)
{
    const ss_digest *digest = &rank->digest;
    ss_write_timing(json, &digest->timing);
    ss_write_name(json, "host", digest->timing.process->host);
    ss_json_duration(json, "working_us", rank->working);
    ss_json_duration(json, "waiting_us", rank->waiting);
    ss_json_duration(json, "late_us", rank->working < 0 ? SS_UNKNOWN : rank->lateness.time);
    ss_json_bool(json, "straggles", rank->lateness.straggles);
    ss_json_count(json, "collectives", digest->collective_count);
    ss_json_int(json, "matched", rank->matched);
    ss_json_int(json, "came_last", rank->came_last);
    ss_json_micros_if(json, "clock_offset_us", has_clocks && rank->clock_spread >= 0, rank->clock_offset);
    ss_json_duration(json, "clock_spread_us", rank->clock_spread);
    ss_json_string(json, "ending", ss_rank_ending_name((ss_rank_ending)digest->ending));
    SS_JSON_OBJECT (json, "last") {
        ss_json_string(json, "activity", digest->last_activity);
        ss_write_line(json, digest->last_line.file, digest->last_line.line);
    }
    SS_JSON_EACH (json, "groups", const ss_group_progress, progress, &digest->groups) {
        ss_write_name(json, "group", progress->group);
        ss_json_int(json, "entered", progress->entered);
        ss_json_string(json, "last", progress->name);
        ss_json_bool(json, "unfinished", progress->unfinished);
    }
}

static void write_halt(ss_json *json, const ss_ranks *ranks)
{
    static const char *const causes[] = {NULL,         "never-entered", "stopped-inside",
                                         "died-after", "mismatch",      "unexplained"};
    const ss_halt *halt = &ranks->halt;
    ss_json_string(json, "cause", causes[halt->kind]);
    SS_JSON_ARRAY (json, "ranks")
        SS_VEC_EACH (const ss_rank, rank, &ranks->list)
            if (rank->holds_up)
                ss_json_int(json, NULL, ss_digest_rank(&rank->digest));
    ss_json_string(json, "collective", halt->collective->name);
    ss_write_name(json, "group", halt->collective->group);
    ss_json_int(json, "number", halt->collective->number);
    ss_json_micros(json, "waited_us", halt->collective->duration);
}

void ss_write_ranks(ss_json *json, const ss_ranks *ranks, const ss_findings *findings)
{
    ss_json_int(json, "world_size", ranks->world_size);
    size_t listed = 0;
    SS_JSON_ARRAY (json, "missing")
        SS_VEC_EACH (const ss_rank_span, span, &ranks->missing)
            for (int rank = span->first; rank <= span->last && listed++ < MOST_MISSING_LISTED; rank++)
                ss_json_int(json, NULL, rank);
    SS_JSON_OBJECT_IF (json, "straggler", ranks->straggler) {
        int phase = ranks->straggler->lateness.phase;
        ss_json_int(json, "rank", ss_digest_rank(&ranks->straggler->digest));
        ss_json_string(json, "phase", phase == SS_UNKNOWN ? NULL : ss_phase_name(phase));
        ss_json_micros(json, "late_us", ranks->straggler->lateness.time);
    }
    ss_json_string(json, "undecided", ranks->straggler ? NULL : ranks->undecided);
    SS_JSON_OBJECT_IF (json, "stuck", ranks->halt.kind != SS_HALT_NONE)
        write_halt(json, ranks);
    ss_write_findings(json, findings);
    ss_json_count(json, "clock_reference", ranks->reference ? ss_digest_rank(&ranks->reference->digest) : SS_UNKNOWN);
    SS_JSON_EACH (json, "ranks", const ss_rank, rank, &ranks->list)
        write_rank(json, rank, ranks->reference != NULL);
}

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

static void add_row(ss_table *table, const ss_rank *rank, bool has_clocks)
{
    const ss_timing *timing = &rank->digest.timing;
    ss_table_cell(table, "%d", timing->process->rank);
    ss_table_cell(table, "%s", *timing->process->host ? timing->process->host : "-");
    ss_table_count(table, timing->step_count);
    ss_table_time_if(table, timing->steady.count && timing->steady.mean >= 0, timing->steady.mean);
    ss_table_time_if(table, rank->working >= 0, rank->working);
    ss_table_time_if(table, rank->waiting >= 0, rank->waiting);
    for (int phase = 0; phase < SS_PHASE_COUNT; phase++)
        if (phase != SS_PHASE_COMMUNICATION)
            ss_table_time_if(table, timing->steady.count && timing->steady.phases[phase] >= 0,
                             timing->steady.phases[phase]);
    ss_table_cell(table, "%s",
                  rank->matched ? ss_format_percent((double)rank->came_last / (double)rank->matched).text : "-");
    ss_table_cell_if(table, has_clocks && rank->clock_spread >= 0, "%s%s", rank->clock_offset < 0 ? "-" : "+",
                     ss_format_time((double)llabs(rank->clock_offset)).text);
}

static void print_verdicts(FILE *out, const ss_ranks *ranks, ss_findings *findings)
{
    SS_VEC_EACH (const ss_finding, finding, &findings->list)
        ss_print_finding(out, finding, "");
    if (!ranks->straggler && ranks->undecided)
        ss_print_line(out, "no verdict on stragglers: %s", ranks->undecided);
    else if (!ranks->straggler)
        ss_print_line(out, "no straggler");
    if (ranks->missing.count)
        ss_print_line(out, "missing: %s of the job's %d", ss_describe_ranks(findings, &ranks->missing),
                      ranks->world_size);
}

static void print_last_activities(FILE *out, const ss_ranks *ranks, const rank_rows *rows, ss_findings *findings)
{
    bool broke_off = ranks->halt.kind != SS_HALT_NONE;
    SS_VEC_EACH (const ss_rank, rank, &ranks->list)
        broke_off |= rank->digest.ending >= SS_RANK_KILLED;
    if (!broke_off)
        return;
    fputc('\n', out);
    for (size_t i = 0; i < rows->count; i++)
        ss_print_line(out, "rank %d: %s", ss_digest_rank(&rows->items[i]->digest),
                      ss_describe_last_activity(findings, &rows->items[i]->digest));
}

void ss_print_ranks(FILE *out, const ss_ranks *ranks, ss_findings *findings, size_t top)
{
    rank_rows rows = {0};
    SS_VEC_EACH (const ss_rank, rank, &ranks->list)
        findings->out_of_memory |= !ss_vec_push(&rows, rank);
    ss_vec_sort(&rows, compare_interest);
    rows.count = SS_MIN(rows.count, top);
    ss_vec_sort(&rows, compare_numbers);

    print_verdicts(out, ranks, findings);
    fputc('\n', out);
    ss_table table = {.headings = ">rank\thost\t>steps\t>step\t>working\t>waiting\t>data\t>forward\t>backward\t"
                                  ">optimizer\t>other\t>came last\t>clock"};
    for (size_t i = 0; i < rows.count; i++)
        add_row(&table, rows.items[i], ranks->reference != NULL);
    ss_table_print(&table, out);
    if (rows.count < ranks->list.count)
        ss_print_line(out, "these are the latest %zu of %s ranks; --top 0 shows all", rows.count,
                      ss_format_count((int64_t)ranks->list.count).text);
    print_last_activities(out, ranks, &rows, findings);
    ss_vec_release(&rows);
}
