/* The files of torch.profiler's export_memory_timeline(). As there, the name picks the form. */
#include "base/put.h"
#include "export/devices.h"
#include "export/memory_plot.h"

enum { PARAMETER, OPTIMIZER_STATE, INPUT, TEMPORARY, ACTIVATION, GRADIENT, AUTOGRAD_DETAIL, UNKNOWN, CATEGORY_COUNT };
/* As torch_npu numbers them; PyTorch counts from 1. */
enum { PREEXISTING = 0, CREATE = 1, DESTROY = 3 };
enum { MOST_HELD = 8 << 20 };

typedef struct timeline {
    const ss_export *job;
    const ss_export_part *part;
    ss_device device;
    ss_buffer *out;
    size_t row_count;
    bool has_begun; /* a block has been seen to be allocated or freed, so it is not one that the record starts with */
    int64_t micros; /* of the row being gathered; -1 for what was there before */
    int64_t total, peak;
    int64_t sizes[CATEGORY_COUNT];
    ss_buffer held_sizes;
    ss_memory_plot *plot;
} timeline;

typedef void (*change_writer)(timeline *self, const ss_event *event);

static int category_of(ss_owner owner)
{
    static const uint8_t categories[SS_OWNER_COUNT] = {
        [SS_OWNER_OTHER] = UNKNOWN,         [SS_OWNER_PARAMETER] = PARAMETER,
        [SS_OWNER_BUFFER] = UNKNOWN,        [SS_OWNER_GRADIENT] = GRADIENT,
        [SS_OWNER_INPUT] = INPUT,           [SS_OWNER_OPTIMIZER_STATE] = OPTIMIZER_STATE,
        [SS_OWNER_ACTIVATION] = ACTIVATION, [SS_OWNER_TEMPORARY] = TEMPORARY,
        [SS_OWNER_COMMUNICATION] = UNKNOWN, [SS_OWNER_LEAKED] = UNKNOWN,
    };
    return categories[owner];
}

static int64_t signed_bytes(const ss_event *event)
{
    return event->kind == SS_EVENT_FREE ? -event->block.bytes : event->block.bytes;
}

static ss_status each_change(timeline *self, change_writer write, ss_error *err)
{
    ss_pass *pass;
    SS_TRY(ss_pass_open(self->part, SS_WANT_MEMORY, &pass, err));
    self->row_count = 0;
    self->has_begun = false;
    self->micros = -1;
    self->total = self->peak = 0;
    memset(self->sizes, 0, sizeof self->sizes);
    for (const ss_event *event; ss_output_drain(self->job->output) && (event = ss_pass_next(pass));) {
        if (!ss_changes_memory(event, self->device))
            continue;
        self->has_begun |= event->kind == SS_EVENT_FREE || !ss_block_was_there(&event->block);
        write(self, event);
    }
    return ss_pass_close(pass, err);
}

static void put_raw_row(timeline *self, const ss_event *event)
{
    int action = event->kind == SS_EVENT_FREE ? DESTROY : CREATE;
    ss_put_after(self->out, self->row_count++ ? ",[" : "[", self->has_begun ? event->time : -1);
    ss_put_after(self->out, ",", (self->has_begun ? action : PREEXISTING) + !self->job->options.npu_actions);
    ss_put_after(self->out, ",", signed_bytes(event));
    ss_put_after(self->out, ",", category_of(event->block.owner));
    ss_put_byte(self->out, ']');
}

static ss_status write_raw(timeline *self, ss_error *err)
{
    ss_put_byte(self->out, '[');
    SS_TRY(each_change(self, put_raw_row, err));
    ss_put_text(self->out, "]\n");
    return SS_OK;
}

/* Changes in the same microsecond share a row. A free after a new peak starts a row, so that the peak stays visible. */
static bool starts_row(timeline *self, const ss_event *event)
{
    int64_t before = self->micros;
    bool leaves_peak = event->kind == SS_EVENT_FREE && self->total > self->peak;
    if (leaves_peak)
        self->peak = self->total;
    self->total = ss_wrapping_add(self->total, signed_bytes(event));
    self->micros = self->has_begun ? SS_MAX(event->time, 0) / 1000 : -1;
    return self->micros != before || leaves_peak;
}

static void put_sizes_row(const timeline *self, ss_buffer *out)
{
    ss_put_text(out, "[0");
    for (size_t i = 0; i < CATEGORY_COUNT; i++) {
        if (self->sizes[i])
            ss_put_after(out, ",", self->sizes[i]);
        else
            ss_put_text(out, ",0");
    }
    ss_put_text(out, "],");
}

static void count_change(timeline *self, const ss_event *event)
{
    int64_t *size = &self->sizes[category_of(event->block.owner)];
    *size = ss_wrapping_add(*size, signed_bytes(event));
}

/* The first row holds what was there before, and takes the time of the second. */
static void put_time(timeline *self, const ss_event *event)
{
    if (starts_row(self, event)) {
        if (!self->row_count++)
            ss_put_int(self->out, self->micros);
        ss_put_after(self->out, ",", self->micros);
        if (self->held_sizes.length < MOST_HELD)
            put_sizes_row(self, &self->held_sizes);
    }
    count_change(self, event);
}

static void put_sizes(timeline *self, const ss_event *event)
{
    if (starts_row(self, event))
        put_sizes_row(self, self->out);
    count_change(self, event);
}

/* The format lists all times and then all sizes. The sizes wait in memory; above MOST_HELD they take a second pass. */
static ss_status write_rows(timeline *self, ss_error *err)
{
    ss_put_text(self->out, "[[");
    SS_TRY(each_change(self, put_time, err));
    if (!self->row_count)
        ss_put_int(self->out, SS_MAX(self->part->process->begin, self->part->window.begin) / 1000);
    ss_put_text(self->out, "],\n[");
    if (self->held_sizes.length < MOST_HELD && !self->held_sizes.failed)
        ss_put(self->out, self->held_sizes.bytes, self->held_sizes.length);
    else
        SS_TRY(each_change(self, put_sizes, err));
    put_sizes_row(self, self->out);
    self->out->length -= !self->out->failed; /* its comma */
    ss_put_text(self->out, "]]\n");
    return SS_OK;
}

static void plot_change(timeline *self, const ss_event *event)
{
    ss_memory_plot_add(self->plot, event->time, event->block.owner, signed_bytes(event), event->block.reserved);
}

static ss_status write_page(timeline *self, ss_error *err)
{
    const ss_process *process = self->part->process;
    ss_window span = {SS_MAX(process->begin, self->part->window.begin), SS_MIN(process->end, self->part->window.end)};
    if (!(self->plot = ss_memory_plot_create(span)))
        return ss_fail_nomem(err);
    ss_status status = each_change(self, plot_change, err);
    if (status == SS_OK)
        ss_memory_plot_write(self->plot, process, self->device, self->out);
    free(self->plot);
    return status;
}

ss_status ss_export_memory_timeline(const ss_export *job, ss_error *err)
{
    timeline self = {.job = job, .out = &job->output->pending};
    SS_TRY(ss_export_single_part(job, &self.part, err));
    SS_TRY(ss_part_device(job, self.part, &self.device, err));
    const char *name = job->output->name;
    if (ss_ends_with(name, ".html") || ss_ends_with(name, ".html.gz"))
        return write_page(&self, err);
    if (ss_ends_with(name, "raw.json.gz") || ss_ends_with(name, ".raw.json"))
        return write_raw(&self, err);
    ss_status status = write_rows(&self, err);
    ss_buffer_release(&self.held_sizes);
    return status;
}
