#include "present/kernels/output.h"

#include "base/units.h"
#include "present/kernels/short_name.h"
#include "present/op_key.h"
#include "present/text.h"

#include <inttypes.h>

enum { KERNELS_SHOWN_OF_A_SEQUENCE = 6 };

typedef struct view {
    const ss_kernels *kernels;
    size_t top;
    ss_table table;
    size_t hidden;
} view;

/* False when the table, or the part of it that is one rank's, is full. */
static bool has_room(view *v, size_t index)
{
    bool room = !v->top || index < v->top;
    v->hidden += !room;
    return room;
}

static void add_time(view *v, double nanoseconds)
{
    ss_table_cell(&v->table, "%s", ss_format_time(nanoseconds).text);
}

static void add_count(view *v, int64_t count)
{
    ss_table_cell(&v->table, "%s", ss_format_count(count).text);
}

static void add_mean(view *v, const ss_spread *spread)
{
    ss_table_cell(&v->table, "%s", spread->count ? ss_format_time(spread->mean).text : "-");
}

static void add_share(view *v, ss_time part, ss_time whole)
{
    ss_table_cell(&v->table, "%s", part && whole ? ss_format_percent((double)part / (double)whole).text : "-");
}

static void add_name(view *v, ss_name name)
{
    ss_table_cell(&v->table, "%s",
                  name ? ss_shorten_kernel_name(ss_names_text(&v->kernels->names, name)).text : "(none)");
}

static void add_breakdown(view *v, const ss_breakdown *b)
{
    ss_time span = ss_breakdown_span(b);
    add_time(v, (double)span);
    add_share(v, ss_breakdown_time(b, SS_WORK_COMPUTE, 0), span);
    add_share(v, ss_breakdown_time(b, SS_WORK_COMM, SS_WORK_COMPUTE), span);
    add_share(v, b->in[SS_WORK_COPY], span);
    add_share(v, b->in[0], span);
    ss_time comm = ss_breakdown_time(b, SS_WORK_COMM, 0);
    ss_table_cell(&v->table, "%s", comm ? ss_format_time((double)comm).text : "-");
    add_share(v, comm - ss_breakdown_time(b, SS_WORK_COMM, SS_WORK_COMPUTE), comm);
}

static void fill_time(view *v)
{
    SS_VEC_EACH (const ss_rank_kernels, rank, &v->kernels->ranks) {
        if (!rank->work_count)
            continue;
        add_count(v, rank->rank);
        add_breakdown(v, &rank->breakdown);
    }
}

static void fill_steps(view *v)
{
    SS_VEC_EACH (const ss_rank_kernels, rank, &v->kernels->ranks) {
        for (size_t i = 0; i < rank->steps.count; i++) {
            if (!has_room(v, i))
                continue;
            add_count(v, rank->rank);
            add_count(v, rank->steps.items[i].step);
            add_breakdown(v, &rank->steps.items[i].breakdown);
        }
    }
}

static void fill_idle(view *v)
{
    SS_VEC_EACH (const ss_rank_kernels, rank, &v->kernels->ranks) {
        if (!rank->breakdown.in[0])
            continue;
        add_count(v, rank->rank);
        add_time(v, (double)rank->breakdown.in[0]);
        for (int cause = 0; cause < SS_IDLE_CAUSE_COUNT; cause++)
            add_share(v, rank->idle[cause], rank->breakdown.in[0]);
    }
}

static void fill_grouping(view *v, ss_kernel_grouping grouping)
{
    const ss_kernel_table *table = &v->kernels->tables[grouping];
    ss_time whole = 0;
    SS_VEC_EACH (const ss_kernel_row, row, &table->rows)
        whole += row->time.total;
    SS_VEC_EACH (const ss_kernel_row, row, &table->rows) {
        if (!has_room(v, (size_t)(row - table->rows.items)))
            continue;
        add_time(v, (double)row->time.total);
        add_share(v, row->time.total, whole);
        add_count(v, row->time.count);
        add_mean(v, &row->time);
        add_mean(v, &row->delay);
        if (ss_kernel_grouping_op_bits(grouping))
            ss_add_op_key_cells(&v->table, &v->kernels->names, &row->key.op, ss_kernel_grouping_op_bits(grouping));
        else
            add_name(v, row->key.name);
    }
}

static void fill_streams(view *v)
{
    SS_VEC_EACH (const ss_rank_kernels, rank, &v->kernels->ranks) {
        SS_VEC_EACH (const ss_stream_use, use, &rank->streams) {
            if (!has_room(v, (size_t)(use - rank->streams.items)))
                continue;
            add_count(v, rank->rank);
            ss_table_cell(&v->table, "%s stream %" PRId64, ss_device_name(use->device).text, use->id);
            const ss_time times[] = {use->busy, use->host_wait, use->kernel_wait, use->other_wait, use->unknown_wait};
            for (size_t i = 0; i < SS_COUNT(times); i++)
                ss_table_cell(&v->table, "%s", times[i] ? ss_format_time((double)times[i]).text : "-");
            if (use->queue_time)
                ss_table_cell(&v->table, "%.1f, at most %" PRId64, use->queue_area / (double)use->queue_time,
                              use->longest_queue);
            else
                ss_table_cell(&v->table, "-");
        }
    }
}

static void fill_launches(view *v)
{
    SS_VEC_EACH (const ss_rank_kernels, rank, &v->kernels->ranks) {
        const ss_launch_figures *launches = &rank->launches;
        add_count(v, rank->rank);
        add_count(v, launches->call.count);
        add_mean(v, &launches->call);
        add_mean(v, &launches->delay);
        add_share(v, launches->short_work, launches->call.count);
        add_share(v, launches->slow_calls, launches->call.count);
        add_share(v, launches->long_delays, launches->call.count);
        add_count(v, launches->without_launch);
    }
}

static void fill_waits(view *v)
{
    SS_VEC_EACH (const ss_rank_kernels, rank, &v->kernels->ranks) {
        SS_VEC_EACH (const ss_kernel_row, row, &rank->waits.rows) {
            if (!has_room(v, (size_t)(row - rank->waits.rows.items)))
                continue;
            add_count(v, rank->rank);
            add_time(v, (double)row->time.total);
            add_count(v, row->time.count);
            add_time(v, (double)row->idle_caused);
            add_name(v, row->key.name);
            ss_add_op_key_cells(&v->table, &v->kernels->names, &row->key.op, SS_BY_NAME | SS_BY_LINE);
        }
    }
}

static void fill_copies(view *v)
{
    SS_VEC_EACH (const ss_rank_kernels, rank, &v->kernels->ranks) {
        SS_VEC_EACH (const ss_kernel_row, row, &rank->copies.rows) {
            if (!has_room(v, (size_t)(row - rank->copies.rows.items)))
                continue;
            add_count(v, rank->rank);
            add_time(v, (double)row->time.total);
            add_count(v, row->time.count);
            ss_table_cell(&v->table, "%s",
                          row->sized_count == row->time.count ? ss_format_bytes((double)row->bytes).text : "-");
            if (row->timed)
                ss_table_cell(&v->table, "%.2f", (double)row->timed_bytes / (double)row->timed);
            else
                ss_table_cell(&v->table, "-");
            add_name(v, row->key.name);
        }
    }
}

static void fill_sequences(view *v)
{
    const ss_names *names = &v->kernels->names;
    SS_VEC_EACH (const ss_sequence, sequence, &v->kernels->sequences) {
        if (!has_room(v, (size_t)(sequence - v->kernels->sequences.items)))
            continue;
        add_count(v, sequence->count);
        add_time(v, (double)sequence->device_time);
        add_time(v, (double)sequence->host_time);
        ss_table_cell(&v->table, "%s launches %zu:", ss_names_text(names, sequence->operator_name), sequence->length);
        for (size_t i = 0; i < sequence->length && i <= KERNELS_SHOWN_OF_A_SEQUENCE; i++) {
            for (int column = 0; column < 3; column++)
                ss_table_cell(&v->table, "%s", "");
            ss_short_name name = ss_shorten_kernel_name(ss_names_text(names, sequence->kernels[i]));
            ss_table_cell(&v->table, "  %s", i < KERNELS_SHOWN_OF_A_SEQUENCE ? name.text : "...");
        }
    }
}

static void fill_path(view *v)
{
    SS_VEC_EACH (const ss_rank_kernels, rank, &v->kernels->ranks) {
        if (!rank->path.found)
            continue;
        add_count(v, rank->rank);
        ss_table_cell(&v->table, "%s", rank->path.step < 0 ? "-" : ss_format_count(rank->path.step).text);
        add_time(v, (double)rank->path.total);
        for (int part = 0; part < SS_PATH_PART_COUNT; part++)
            add_share(v, rank->path.parts[part], rank->path.total);
    }
}

static void fill_contributors(view *v)
{
    SS_VEC_EACH (const ss_rank_kernels, rank, &v->kernels->ranks) {
        SS_VEC_EACH (const ss_kernel_row, row, &rank->path.contributors.rows) {
            if (!has_room(v, (size_t)(row - rank->path.contributors.rows.items)))
                continue;
            add_count(v, rank->rank);
            add_time(v, (double)row->time.total);
            add_share(v, row->time.total, rank->path.total);
            ss_table_cell(&v->table, "%s", ss_path_part_name(row->kind));
            add_name(v, row->key.name);
        }
    }
}

static void fill_arrivals(view *v)
{
    SS_VEC_EACH (const ss_rank_kernels, rank, &v->kernels->ranks) {
        if (!rank->arrivals.matched)
            continue;
        add_count(v, rank->rank);
        add_count(v, rank->arrivals.matched);
        add_count(v, rank->arrivals.last);
        add_time(v, (double)rank->arrivals.kept_waiting);
        add_time(v, (double)rank->arrivals.waited);
    }
}

static void fill_counters(view *v)
{
    SS_VEC_EACH (const ss_kernel_row, row, &v->kernels->counters.rows) {
        if (!has_room(v, (size_t)(row - v->kernels->counters.rows.items)))
            continue;
        ss_table_cell(&v->table, "%s", row->flops < 0 ? "-" : ss_format_count(row->flops).text);
        ss_table_cell(&v->table, "%s", row->dram_bytes < 0 ? "-" : ss_format_bytes((double)row->dram_bytes).text);
        add_count(v, row->time.count);
        add_name(v, row->key.op.name);
        add_name(v, row->key.name);
    }
}

static void fill_unclassified(view *v)
{
    SS_VEC_EACH (const ss_kernel_row, row, &v->kernels->unclassified.rows) {
        if (!has_room(v, (size_t)(row - v->kernels->unclassified.rows.items)))
            continue;
        add_time(v, (double)row->time.total);
        add_count(v, row->time.count);
        add_mean(v, &row->time);
        add_name(v, row->key.name);
    }
}

#define BREAKDOWN ">span\t>compute\t>exposed comm\t>exposed copies\t>idle\t>all comm\t>overlapped"
#define GROUPED ">total\t>share\t>count\t>mean\t>launch delay\t"

static const struct section {
    const char *name, *title, *headings;
    void (*fill)(view *v); /* NULL for a grouping */
    ss_kernel_grouping grouping;
    bool usual;
} all_sections[] = {
    {"time", "device time", ">rank\t" BREAKDOWN, fill_time, .usual = true},
    {"steps", "device time by step", ">rank\t>step\t" BREAKDOWN, fill_steps},
    {"idle", "why the device idles",
     ">rank\t>idle\t>slow launches\t>host syncs\t>data loading\t>other host work\t>queued\t>unknown", fill_idle,
     .usual = true},
    {"path", "critical path",
     ">rank\t>step\t>length\t>host\t>data\t>launch\t>queued\t>compute\t>comm\t>copies\t>unknown", fill_path,
     .usual = true},
    {"on-path", "on the critical path", ">rank\t>time\t>share\tpart\tname", fill_contributors},
    {"arrivals", "arrival at collectives", ">rank\t>collectives\t>came last\t>kept others waiting\t>waited",
     fill_arrivals},
    {"kernels", "kernels", GROUPED "kernel", NULL, SS_KERNELS_BY_NAME, true},
    {"operators", "device work by operator", GROUPED "operator", NULL, SS_KERNELS_BY_OPERATOR, true},
    {"modules", "device work by module", GROUPED "module", NULL, SS_KERNELS_BY_MODULE},
    {"lines", "device work by source line", GROUPED "line", NULL, SS_KERNELS_BY_LINE},
    {"annotations", "device work by annotation", GROUPED "annotation", NULL, SS_KERNELS_BY_ANNOTATION},
    {"streams", "streams", ">rank\tstream\t>busy\t>host wait\t>kernel wait\t>other wait\t>unknown\tmean queue",
     fill_streams},
    {"launches", "launches",
     ">rank\t>launches\t>mean call\t>mean delay\t>short work\t>slow calls\t>long delays\t>work without one",
     fill_launches},
    {"waits", "host waits", ">rank\t>waited\t>calls\t>idle caused\tcall\toperator\tline", fill_waits},
    {"copies", "copies and fills", ">rank\t>time\t>count\t>size\t>GB/s\tkind", fill_copies},
    {"sequences", "frequent sequences", ">count\t>device\t>host\tsequence", fill_sequences},
    {"counters", "hardware counters", ">FLOPs\t>DRAM traffic\t>count\toperator\tkernel", fill_counters},
    {"unclassified", "device events of no known kind", ">total\t>count\t>mean\tname", fill_unclassified},
};

static unsigned find_sections(const char *word, size_t length)
{
    unsigned found = 0;
    for (size_t i = 0; i < SS_COUNT(all_sections); i++) {
        const char *name = all_sections[i].name;
        if (!word ? all_sections[i].usual
                  : (length == strlen(name) && ss_starts_with(word, name)) ||
                        (length == 3 && ss_starts_with(word, "all")))
            found |= 1U << i;
    }
    return found;
}

static const char *list_sections(ss_buffer *text, unsigned left_out)
{
    for (size_t i = 0; i < SS_COUNT(all_sections); i++)
        if (!(left_out >> i & 1))
            ss_buffer_printf(text, "%s, ", all_sections[i].name);
    ss_buffer_append_string(text, "or all");
    return ss_buffer_text(text);
}

ss_status ss_parse_kernel_sections(const char *list, unsigned *sections, ss_error *err)
{
    *sections = list ? 0 : find_sections(NULL, 0);
    for (const char *at = list; at;) {
        size_t length = strcspn(at, ",");
        unsigned found = find_sections(at, length);
        if (!found) {
            ss_buffer text = {0};
            ss_error_set(err, "--show has no '%.*s'; it takes %s", (int)length, at, list_sections(&text, 0));
            ss_buffer_release(&text);
            return SS_ERR_USAGE;
        }
        *sections |= found;
        at = at[length] ? at + length + 1 : NULL;
    }
    return SS_OK;
}

static void print_section(const ss_kernels *kernels, const struct section *section, size_t top)
{
    view v = {kernels, top, {.headings = section->headings}};
    if (section->fill)
        section->fill(&v);
    else
        fill_grouping(&v, section->grouping);
    ss_print_line(stdout, "%s%s", section->title, v.table.cells.length ? "" : ": none in this trace");
    if (v.table.cells.length)
        ss_table_print(&v.table, stdout);
    if (v.hidden)
        ss_print_line(stdout, "and %s more; --top 0 shows them all", ss_format_count((int64_t)v.hidden).text);
}

void ss_print_kernels(const ss_kernels *kernels, unsigned sections, size_t top)
{
    if (!kernels->work_count) {
        const char *instead = kernels->counters.rows.count       ? "counters"
                              : kernels->unclassified.rows.count ? "unclassified"
                                                                 : "";
        sections = find_sections(instead, strlen(instead));
    }
    for (size_t i = 0; i < SS_COUNT(all_sections); i++) {
        if (!(sections >> i & 1))
            continue;
        if (sections & ((1U << i) - 1))
            putchar('\n');
        print_section(kernels, &all_sections[i], top);
    }
    if (sections == find_sections(NULL, 0)) {
        ss_buffer text = {0};
        putchar('\n');
        ss_print_line(stdout, "more: --show %s", list_sections(&text, sections));
        ss_buffer_release(&text);
    }
}
