#include "present/parts.h"

enum { KERNELS_SHOWN_OF_A_SEQUENCE = 6 };

typedef struct view {
    const ss_kernels *kernels;
    const ss_rank_kernels *rank; /* in a table that is filled rank by rank */
    ss_kernel_grouping grouping;
    size_t top;
} view;

static void add_mean(ss_table *table, const ss_spread *spread)
{
    ss_table_time_if(table, spread->count, spread->mean);
}

static void add_share(ss_table *table, int64_t part, int64_t whole)
{
    ss_table_share(table, (double)part, (double)whole);
}

static void add_name(ss_table *table, const view *v, ss_name name)
{
    ss_table_cell(table, "%s", name ? ss_shorten_kernel_name(ss_names_text(&v->kernels->names, name)).text : "(none)");
}

static void add_breakdown(ss_table *table, const ss_breakdown *b)
{
    ss_time span = ss_breakdown_span(b);
    ss_time comm = ss_breakdown_time(b, SS_WORK_COMM, 0);
    ss_time exposed = ss_breakdown_time(b, SS_WORK_COMM, SS_WORK_COMPUTE);
    ss_table_time(table, span);
    add_share(table, ss_breakdown_time(b, SS_WORK_COMPUTE, 0), span);
    add_share(table, exposed, span);
    add_share(table, b->in[SS_WORK_COPY], span);
    add_share(table, b->in[0], span);
    ss_table_time_if(table, comm, comm);
    add_share(table, comm - exposed, comm);
}

/* Each fill_ function adds at most `top` rows, and returns how many it had. */

static size_t fill_time(ss_table *table, const view *v)
{
    if (!v->rank->work_count)
        return 0;
    ss_table_count(table, v->rank->rank);
    add_breakdown(table, &v->rank->breakdown);
    return 1;
}

static size_t fill_steps(ss_table *table, const view *v)
{
    SS_VEC_EACH (const ss_step_breakdown, step, SS_VEC_FIRST(&v->rank->steps, v->top)) {
        ss_table_count(table, v->rank->rank);
        ss_table_count(table, step->step);
        add_breakdown(table, &step->breakdown);
    }
    return v->rank->steps.count;
}

static size_t fill_idle(ss_table *table, const view *v)
{
    ss_time idle = v->rank->breakdown.in[0];
    if (!idle)
        return 0;
    ss_table_count(table, v->rank->rank);
    ss_table_time(table, idle);
    for (int cause = 0; cause < SS_IDLE_CAUSE_COUNT; cause++)
        add_share(table, v->rank->idle[cause], idle);
    return 1;
}

static size_t fill_grouping(ss_table *table, const view *v)
{
    const ss_kernel_table *source = &v->kernels->tables[v->grouping];
    ss_time whole = 0;
    SS_VEC_EACH (const ss_kernel_row, row, &source->rows)
        whole += row->time.total;
    SS_VEC_EACH (const ss_kernel_row, row, SS_VEC_FIRST(&source->rows, v->top)) {
        ss_table_time(table, row->time.total);
        add_share(table, row->time.total, whole);
        ss_table_count(table, row->time.count);
        add_mean(table, &row->time);
        add_mean(table, &row->delay);
        if (ss_kernel_grouping_op_bits(v->grouping))
            ss_add_op_key_cells(table, &v->kernels->names, &row->key.op, ss_kernel_grouping_op_bits(v->grouping));
        else
            add_name(table, v, row->key.name);
    }
    return source->rows.count;
}

static size_t fill_streams(ss_table *table, const view *v)
{
    SS_VEC_EACH (const ss_stream_use, use, SS_VEC_FIRST(&v->rank->streams, v->top)) {
        ss_table_count(table, v->rank->rank);
        ss_table_cell(table, "%s stream %" PRId64, ss_device_name(use->device).text, use->id);
        const ss_time times[] = {use->busy, use->host_wait, use->kernel_wait, use->other_wait, use->unknown_wait};
        for (size_t i = 0; i < SS_COUNT(times); i++)
            ss_table_time_if(table, times[i], times[i]);
        ss_table_cell_if(table, use->queue_time, "%.1f, at most %" PRId64, use->queue_area / (double)use->queue_time,
                         use->longest_queue);
    }
    return v->rank->streams.count;
}

static size_t fill_launches(ss_table *table, const view *v)
{
    const ss_launch_figures *launches = &v->rank->launches;
    ss_table_count(table, v->rank->rank);
    ss_table_count(table, launches->call.count);
    add_mean(table, &launches->call);
    add_mean(table, &launches->delay);
    add_share(table, launches->short_work, launches->call.count);
    add_share(table, launches->slow_calls, launches->call.count);
    add_share(table, launches->long_delays, launches->call.count);
    ss_table_count(table, launches->without_launch);
    return 1;
}

static size_t fill_waits(ss_table *table, const view *v)
{
    SS_VEC_EACH (const ss_kernel_row, row, SS_VEC_FIRST(&v->rank->waits.rows, v->top)) {
        ss_table_count(table, v->rank->rank);
        ss_table_time(table, row->time.total);
        ss_table_count(table, row->time.count);
        ss_table_time(table, row->idle_caused);
        add_name(table, v, row->key.name);
        ss_add_op_key_cells(table, &v->kernels->names, &row->key.op, SS_BY_NAME | SS_BY_LINE);
    }
    return v->rank->waits.rows.count;
}

static size_t fill_copies(ss_table *table, const view *v)
{
    SS_VEC_EACH (const ss_kernel_row, row, SS_VEC_FIRST(&v->rank->copies.rows, v->top)) {
        ss_table_count(table, v->rank->rank);
        ss_table_time(table, row->time.total);
        ss_table_count(table, row->time.count);
        ss_table_bytes_if(table, row->sized_count == row->time.count, row->bytes);
        ss_table_cell_if(table, row->timed, "%.2f", (double)row->timed_bytes / (double)row->timed);
        add_name(table, v, row->key.name);
    }
    return v->rank->copies.rows.count;
}

static size_t fill_sequences(ss_table *table, const view *v)
{
    const ss_names *names = &v->kernels->names;
    SS_VEC_EACH (const ss_sequence, sequence, SS_VEC_FIRST(&v->kernels->sequences, v->top)) {
        ss_table_count(table, sequence->count);
        ss_table_time(table, sequence->device_time);
        ss_table_time(table, sequence->host_time);
        ss_table_cell(table, "%s launches %zu:", ss_names_text(names, sequence->operator_name), sequence->length);
        for (size_t i = 0; i < sequence->length && i <= KERNELS_SHOWN_OF_A_SEQUENCE; i++) {
            for (int column = 0; column < 3; column++)
                ss_table_cell(table, "%s", "");
            ss_short_name name = ss_shorten_kernel_name(ss_names_text(names, sequence->kernels[i]));
            ss_table_cell(table, "  %s", i < KERNELS_SHOWN_OF_A_SEQUENCE ? name.text : "...");
        }
    }
    return v->kernels->sequences.count;
}

static size_t fill_path(ss_table *table, const view *v)
{
    const ss_critical_path *path = &v->rank->path;
    if (!path->found)
        return 0;
    ss_table_count(table, v->rank->rank);
    ss_table_cell_if(table, path->step >= 0, "%s", ss_format_count(path->step).text);
    ss_table_time(table, path->total);
    for (int part = 0; part < SS_PATH_PART_COUNT; part++)
        add_share(table, path->parts[part], path->total);
    return 1;
}

static size_t fill_contributors(ss_table *table, const view *v)
{
    SS_VEC_EACH (const ss_kernel_row, row, SS_VEC_FIRST(&v->rank->path.contributors.rows, v->top)) {
        ss_table_count(table, v->rank->rank);
        ss_table_time(table, row->time.total);
        add_share(table, row->time.total, v->rank->path.total);
        ss_table_cell(table, "%s", ss_path_part_name(row->kind));
        add_name(table, v, row->key.name);
    }
    return v->rank->path.contributors.rows.count;
}

static size_t fill_arrivals(ss_table *table, const view *v)
{
    const ss_arrivals *arrivals = &v->rank->arrivals;
    if (!arrivals->matched)
        return 0;
    ss_table_count(table, v->rank->rank);
    ss_table_count(table, arrivals->matched);
    ss_table_count(table, arrivals->last);
    ss_table_time(table, arrivals->kept_waiting);
    ss_table_time(table, arrivals->waited);
    return 1;
}

static size_t fill_counters(ss_table *table, const view *v)
{
    SS_VEC_EACH (const ss_kernel_row, row, SS_VEC_FIRST(&v->kernels->counters.rows, v->top)) {
        ss_table_cell_if(table, row->flops >= 0, "%s", ss_format_count(row->flops).text);
        ss_table_bytes_if(table, row->dram_bytes >= 0, row->dram_bytes);
        ss_table_count(table, row->time.count);
        add_name(table, v, row->key.op.name);
        add_name(table, v, row->key.name);
    }
    return v->kernels->counters.rows.count;
}

static size_t fill_unclassified(ss_table *table, const view *v)
{
    SS_VEC_EACH (const ss_kernel_row, row, SS_VEC_FIRST(&v->kernels->unclassified.rows, v->top)) {
        ss_table_time(table, row->time.total);
        ss_table_count(table, row->time.count);
        add_mean(table, &row->time);
        add_name(table, v, row->key.name);
    }
    return v->kernels->unclassified.rows.count;
}

#define BREAKDOWN ">span\t>compute\t>exposed comm\t>exposed copies\t>idle\t>all comm\t>overlapped"
#define GROUPED ">total\t>share\t>count\t>mean\t>launch delay\t"

enum { PER_RANK = 1, USUAL = 2 };

static const struct section {
    const char *name, *title, *headings;
    size_t (*fill)(ss_table *table, const view *v);
    unsigned flags;
    ss_kernel_grouping grouping;
} all_sections[] = {
    {"time", "device time", ">rank\t" BREAKDOWN, fill_time, PER_RANK | USUAL},
    {"steps", "device time by step", ">rank\t>step\t" BREAKDOWN, fill_steps, PER_RANK},
    {"idle", "why the device idles",
     ">rank\t>idle\t>slow launches\t>host syncs\t>data loading\t>other host work\t>queued\t>unknown", fill_idle,
     PER_RANK | USUAL},
    {"path", "critical path",
     ">rank\t>step\t>length\t>host\t>data\t>launch\t>queued\t>compute\t>comm\t>copies\t>unknown", fill_path,
     PER_RANK | USUAL},
    {"on-path", "on the critical path", ">rank\t>time\t>share\tpart\tname", fill_contributors, PER_RANK},
    {"arrivals", "arrival at collectives", ">rank\t>collectives\t>came last\t>kept others waiting\t>waited",
     fill_arrivals, PER_RANK},
    {"kernels", "kernels", GROUPED "kernel", fill_grouping, USUAL, SS_KERNELS_BY_NAME},
    {"operators", "device work by operator", GROUPED "operator", fill_grouping, USUAL, SS_KERNELS_BY_OPERATOR},
    {"modules", "device work by module", GROUPED "module", fill_grouping, 0, SS_KERNELS_BY_MODULE},
    {"lines", "device work by source line", GROUPED "line", fill_grouping, 0, SS_KERNELS_BY_LINE},
    {"annotations", "device work by annotation", GROUPED "annotation", fill_grouping, 0, SS_KERNELS_BY_ANNOTATION},
    {"streams", "streams", ">rank\tstream\t>busy\t>host wait\t>kernel wait\t>other wait\t>unknown\tmean queue",
     fill_streams, PER_RANK},
    {"launches", "launches",
     ">rank\t>launches\t>mean call\t>mean delay\t>short work\t>slow calls\t>long delays\t>work without one",
     fill_launches, PER_RANK},
    {"waits", "host waits", ">rank\t>waited\t>calls\t>idle caused\tcall\toperator\tline", fill_waits, PER_RANK},
    {"copies", "copies and fills", ">rank\t>time\t>count\t>size\t>GB/s\tkind", fill_copies, PER_RANK},
    {"sequences", "frequent sequences", ">count\t>device\t>host\tsequence", fill_sequences},
    {"counters", "hardware counters", ">FLOPs\t>DRAM traffic\t>count\toperator\tkernel", fill_counters},
    {"unclassified", "device events of no known kind", ">total\t>count\t>mean\tname", fill_unclassified},
};

unsigned ss_kernel_sections_named(const char *name, size_t length)
{
    unsigned found = 0;
    for (size_t i = 0; i < SS_COUNT(all_sections); i++) {
        const char *own = name && ss_starts_with(name, "all") ? "all" : all_sections[i].name;
        if (name ? length == strlen(own) && ss_starts_with(name, own) : (all_sections[i].flags & USUAL) != 0)
            found |= 1U << i;
    }
    return found;
}

const char *ss_list_kernel_sections(ss_buffer *text, unsigned left_out)
{
    for (size_t i = 0; i < SS_COUNT(all_sections); i++)
        if (!(left_out >> i & 1))
            ss_buffer_printf(text, "%s, ", all_sections[i].name);
    ss_buffer_append_string(text, "or all");
    return ss_buffer_text(text);
}

static void print_section(FILE *out, const ss_kernels *kernels, const struct section *section, size_t top)
{
    ss_table table = {.headings = section->headings};
    bool per_rank = section->flags & PER_RANK;
    size_t hidden = 0;
    for (size_t i = 0; i < (per_rank ? kernels->ranks.count : 1); i++) {
        size_t rows =
            section->fill(&table, &(view){kernels, per_rank ? &kernels->ranks.items[i] : NULL, section->grouping, top});
        hidden += rows - SS_MIN(rows, top);
    }
    ss_print_line(out, "%s%s", section->title, table.cells.length ? "" : ": none in this trace");
    if (table.cells.length)
        ss_table_print(&table, out);
    if (hidden)
        ss_print_line(out, "and %s more; --top 0 shows them all", ss_format_count((int64_t)hidden).text);
}

void ss_print_kernels(FILE *out, const ss_kernels *kernels, unsigned sections, size_t top)
{
    if (!kernels->work_count) {
        const char *instead = kernels->counters.rows.count       ? "counters"
                              : kernels->unclassified.rows.count ? "unclassified"
                                                                 : "";
        sections = ss_kernel_sections_named(instead, strlen(instead));
    }
    for (size_t i = 0; i < SS_COUNT(all_sections); i++) {
        if (!(sections >> i & 1))
            continue;
        if (sections & ((1U << i) - 1))
            fputc('\n', out);
        print_section(out, kernels, &all_sections[i], top);
    }
    if (sections == ss_kernel_sections_named(NULL, 0)) {
        ss_buffer text = {0};
        fputc('\n', out);
        ss_print_line(out, "more: --show %s", ss_list_kernel_sections(&text, sections));
        ss_buffer_release(&text);
    }
}
