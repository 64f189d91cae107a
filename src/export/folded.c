/* Folded stacks, the input of flame graph tools: "outer;inner;operator weight". */
#include "base/hash.h"
#include "base/put.h"
#include "base/search.h"
#include "base/utf8.h"
#include "export/devices.h"
#include "export/spellings.h"
#include "model/cursor.h"

/* A line is a stack, then the ranges that nest under it without a stack of their own. */
typedef struct line {
    uint32_t parent; /* 1 + the index of the line that this one extends, or 0 */
    ss_stack stack;
    ss_name name;
    uint32_t depth; /* how many lines it extends */
    int64_t weight;
} line;

typedef struct folding {
    SS_VEC(line) lines;
    ss_map index;
    ss_map launches; /* lines by correlation */
    SS_VEC(uint32_t) path;
    ss_spellings names, frames;
    bool out_of_memory;
} folding;

/* Returns 1 + its index, or 0 when memory runs out. */
static uint32_t find_line(folding *self, uint32_t parent, ss_stack stack, ss_name name)
{
    uint32_t depth = parent && self->lines.items ? self->lines.items[parent - 1].depth + 1 : 0;
    for (uint64_t key = ss_hash_pair(ss_map_key(parent, name), stack);; key++) {
        const line *found = ss_vec_keyed(&self->lines, &self->index, key, (line){parent, stack, name, depth});
        if (!found) {
            self->out_of_memory = true;
            return 0;
        }
        if (found->parent == parent && found->stack == stack && found->name == name)
            return (uint32_t)(found - self->lines.items) + 1;
    }
}

/* NULL for 0. */
static line *line_at(const folding *self, uint64_t number)
{
    return number && number <= self->lines.count ? &self->lines.items[number - 1] : NULL;
}

static void charge(folding *self, uint64_t number, int64_t weight)
{
    line *charged = line_at(self, number);
    if (charged)
        charged->weight = ss_wrapping_add(charged->weight, weight);
}

static uint32_t line_of_range(folding *self, const ss_open_range *span)
{
    const ss_range *range = &span->range;
    uint32_t parent = (uint32_t)span->parent_note;
    if (range->category == SS_CATEGORY_PYTHON) /* it shows as a frame of the operators inside it */
        return parent;
    if (ss_is_device_work(range->category)) {
        parent = (uint32_t)ss_map_value(&self->launches, range->correlation);
        const line *launcher = line_at(self, parent);
        return find_line(self, parent, launcher ? launcher->stack : 0, range->name);
    }
    if (range->category > SS_CATEGORY_RUNTIME || range->category == SS_CATEGORY_PHASE ||
        range->category == SS_CATEGORY_OWN_PAUSE || (range->flags & SS_RANGE_ASYNC))
        return 0;
    const line *outer = line_at(self, parent);
    if (outer && outer->stack != range->stack)
        parent = 0;
    else if (outer && outer->depth + 1 >= SS_DEEPEST_CALLS)
        return parent; /* each line repeats its parents, so unlimited depth would fill the disk */
    return find_line(self, parent, range->stack, range->name);
}

static void fold_range(folding *self, const ss_event *event, ss_open_range *span, bool on_device)
{
    const ss_range *range = &span->range;
    if (event->kind == SS_EVENT_END) {
        if (ss_is_device_work(range->category) == on_device)
            charge(self, span->note,
                   ss_wrapping_less(ss_open_range_duration(span, event), on_device ? 0 : span->nested));
        return;
    }
    span->note = line_of_range(self, span);
    if (on_device && range->category == SS_CATEGORY_RUNTIME && range->correlation)
        self->out_of_memory |=
            !ss_map_set(&self->launches, range->correlation, span->parent_note ? span->parent_note : span->note);
}

static ss_status fold_time(folding *self, const ss_export_part *part, bool on_device, ss_error *err)
{
    ss_pass *pass;
    SS_TRY(ss_pass_open(part, SS_WANT_RANGES, &pass, err));
    for (const ss_event *event; (event = ss_pass_next(pass));)
        if (event->kind == SS_EVENT_BEGIN || event->kind == SS_EVENT_END)
            fold_range(self, event, ss_pass_span(pass), on_device);
    return ss_pass_close(pass, err);
}

static ss_status fold_memory(folding *self, const ss_export_part *part, ss_weight weight, ss_device device,
                             ss_error *err)
{
    ss_device_peaks peaks = {0};
    ss_status status = weight == SS_WEIGHT_PEAK ? ss_part_peaks(part, &peaks, err) : SS_OK;
    int64_t stop_at = INT64_MAX;
    SS_VEC_EACH (ss_device_peak, peak, &peaks)
        if (peak->device == device)
            stop_at = peak->bytes;
    ss_vec_release(&peaks);
    SS_TRY(status);
    ss_pass *pass;
    SS_TRY(ss_pass_open(part, SS_WANT_MEMORY, &pass, err));
    for (const ss_event *event; ss_pass_live_bytes(pass, device) < stop_at && (event = ss_pass_next(pass));) {
        if (!ss_changes_memory(event, device))
            continue;
        const ss_block *block = &event->block;
        bool is_new = event->kind == SS_EVENT_ALLOC && !ss_block_was_there(block);
        if (is_new || weight != SS_WEIGHT_ALLOCATED)
            charge(self, find_line(self, 0, block->stack, 0),
                   event->kind == SS_EVENT_FREE ? -block->bytes : block->bytes);
    }
    return ss_pass_close(pass, err);
}

/* A line break or a semicolon would split the name. */
static void quote_part(ss_buffer *out, const char *text, size_t length)
{
    for (const char *semicolon; (semicolon = memchr(text, ';', length)); text = semicolon + 1) {
        ss_utf8_append_printable(out, text, (size_t)(semicolon - text));
        ss_put_text(out, "\\x3b");
        length -= (size_t)(semicolon + 1 - text);
    }
    ss_utf8_append_printable(out, text, length);
    ss_put_byte(out, ';');
}

static void put_path(folding *self, ss_buffer *out, ss_spellings *spellings)
{
    while (self->path.count)
        ss_put_spelling(out, spellings, self->path.items[--self->path.count]);
}

static void put_line(folding *self, ss_buffer *out, const line *last, int64_t weight)
{
    ss_stack stack = last->stack;
    for (const ss_frame *frame; (frame = ss_stack_frame(self->frames.process, stack)); stack = frame->parent)
        self->out_of_memory |= !ss_vec_push(&self->path, stack);
    size_t start = out->length;
    put_path(self, out, &self->frames);
    for (const line *part = last; part && part->name; part = line_at(self, part->parent))
        self->out_of_memory |= !ss_vec_push(&self->path, part->name);
    put_path(self, out, &self->names);
    if (out->length > start)
        out->length--;
    else
        ss_put_text(out, "(no stack)");
    ss_put_after(out, " ", weight);
    ss_put_byte(out, '\n');
}

static void put_lines(folding *self, const ss_export *job, const ss_process *process, int64_t unit)
{
    ss_buffer *out = &job->output->pending;
    for (size_t i = 0; i < self->lines.count && ss_output_drain(job->output); i++) {
        int64_t weight = ss_wrapping_add(self->lines.items[i].weight, unit / 2) / unit;
        if (weight <= 0)
            continue;
        if (job->parts.count > 1) {
            ss_put_after(out, "rank ", process->rank);
            ss_put_text(out, process->role == SS_ROLE_RANK ? ";" : " worker;");
        }
        put_line(self, out, &self->lines.items[i], weight);
    }
}

static ss_status fold_part(const ss_export *job, const ss_export_part *part, ss_error *err)
{
    folding self = {.names = {part->process, ss_describe_name, quote_part},
                    .frames = {part->process, ss_describe_frame, quote_part}};
    ss_weight weight = job->options.weight;
    bool is_time = weight == SS_WEIGHT_TIME || weight == SS_WEIGHT_DEVICE_TIME;
    ss_device device = 0;
    ss_status status = is_time ? SS_OK : ss_part_device(job, part, &device, err);
    if (status == SS_OK)
        status = is_time ? fold_time(&self, part, weight == SS_WEIGHT_DEVICE_TIME, err)
                         : fold_memory(&self, part, weight, device, err);
    if (status == SS_OK)
        put_lines(&self, job, part->process, is_time ? 1000 : 1);
    self.out_of_memory |= !ss_spellings_release(&self.names);
    self.out_of_memory |= !ss_spellings_release(&self.frames);
    ss_vec_release(&self.lines);
    ss_vec_release(&self.path);
    ss_map_release(&self.index);
    ss_map_release(&self.launches);
    return status == SS_OK && self.out_of_memory ? ss_fail_nomem(err) : status;
}

ss_status ss_export_folded(const ss_export *job, ss_error *err)
{
    ss_weight weight = job->options.weight;
    unsigned has = ss_trace_has(job->trace);
    if (weight == SS_WEIGHT_TIME && !(has & SS_HAS_OPERATORS))
        return ss_fail(err, SS_ERR_NO_DATA, "%s holds no operators; try --weight device-time or memory",
                       job->trace->path);
    if (weight == SS_WEIGHT_DEVICE_TIME && !(has & SS_HAS_KERNELS))
        return ss_fail(err, SS_ERR_NO_DATA, "%s holds no device kernels", job->trace->path);
    if (weight > SS_WEIGHT_DEVICE_TIME)
        SS_TRY(ss_export_check_memory(job, err));
    SS_VEC_EACH (ss_export_part, part, &job->parts)
        if (part->process->role != SS_ROLE_AGENT)
            SS_TRY(fold_part(job, part, err));
    return SS_OK;
}
