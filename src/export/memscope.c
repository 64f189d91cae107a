/* msmemscope's dump, as CSV or as SQLite. */
#include "base/json.h"
#include "base/put.h"
#include "base/search.h"
#include "capture/statements.h"
#include "export/devices.h"
#include "export/rows.h"
#include "model/stack.h"

#include <stdio.h>

#define COLUMNS                                                                                                   \
    "ID INTEGER,Event TEXT,Event Type TEXT,Name TEXT,Timestamp(ns) INTEGER,Process Id INTEGER,Thread Id INTEGER," \
    "Device Id TEXT,Ptr TEXT,Attr TEXT,Call Stack(Python) TEXT,Call Stack(C) TEXT"

/* The lowest bit of a span's note. An annotation keeps its range id above it. */
enum { IN_OPERATOR = 1 };

typedef struct dump {
    ss_rows rows;
    const ss_export_options *options;
    const ss_process *process;
    ss_device device; /* for rows that have no device of their own */
    ss_spellings names, python_stacks, native_stacks;
    ss_buffer attributes, text;
    ss_map allocations; /* ids by address */
    ss_map labels;      /* those that the user gave to single blocks, by id */
    int64_t row_count, range_count;
    size_t next_step, next_note;
    int64_t allocated, most_allocated, reserved, most_reserved; /* on `device` */
    bool has_step_ranges;
    bool writing;
} dump;

/* A NULL `name` stands for `name_id`. */
typedef struct row {
    const char *event, *type, *name;
    ss_name name_id;
    ss_time time;
    uint32_t thread;
    ss_device device;
    bool has_device, has_address;
    uint64_t address;
    ss_stack stack;
} row;

static void describe_frames(ss_buffer *out, const ss_process *process, ss_stack stack, bool native, int64_t depth)
{
    for (const ss_frame *frame; depth && (frame = ss_stack_frame(process, stack)); stack = frame->parent) {
        if (native ? frame->kind != SS_FRAME_NATIVE : !ss_frame_is_python(frame))
            continue;
        if (native)
            ss_buffer_printf(out, "%s(%s)", ss_text(process, frame->file), ss_text(process, frame->function));
        else
            ss_describe_frame(out, process, stack);
        ss_put_byte(out, '\n');
        depth--;
    }
}

static void describe_python(ss_buffer *out, const ss_spellings *spellings, ss_stack stack)
{
    describe_frames(out, spellings->process, stack, false, *(const int64_t *)spellings->context);
}

static void describe_native(ss_buffer *out, const ss_spellings *spellings, ss_stack stack)
{
    describe_frames(out, spellings->process, stack, true, *(const int64_t *)spellings->context);
}

/* The CSV has {key:value,key:value}; the database has a JSON object of strings. */
static void open_attribute(dump *self, const char *key)
{
    const char *quote = self->rows.is_database ? "\"" : "";
    ss_put_byte(&self->attributes, self->attributes.length ? ',' : '{');
    ss_put_text(&self->attributes, quote);
    ss_put_text(&self->attributes, key);
    ss_put_text(&self->attributes, quote);
    ss_put_byte(&self->attributes, ':');
}

/* The value is what has been gathered in `text`. */
static void add_gathered(dump *self, const char *key)
{
    open_attribute(self, key);
    if (self->rows.is_database)
        ss_put_json_string(&self->attributes, (const char *)self->text.bytes, self->text.length);
    else
        ss_put(&self->attributes, self->text.bytes, self->text.length);
    self->text.length = 0;
}

static void add_text(dump *self, const char *key, const char *value)
{
    ss_put_text(&self->text, value);
    add_gathered(self, key);
}

static void add_number(dump *self, const char *key, int64_t value)
{
    ss_put_int(&self->text, value);
    add_gathered(self, key);
}

static void add_extent(dump *self, uint64_t id, uint64_t address, int64_t bytes)
{
    add_number(self, "allocation_id", (int64_t)id);
    ss_put_address(&self->text, address);
    add_gathered(self, "addr");
    add_number(self, "size", bytes);
}

static void put_gathered(dump *self, ss_buffer *text, const char *otherwise)
{
    if (text->length)
        ss_rows_text(&self->rows, (const char *)text->bytes, text->length);
    else
        ss_rows_string(&self->rows, otherwise);
    text->length = 0;
}

/* msmemscope has no nulls. */
static void put_spelling(dump *self, ss_spellings *spellings, uint32_t id)
{
    if (ss_spell(spellings, id).length)
        ss_rows_spelling(&self->rows, spellings, id);
    else
        ss_rows_string(&self->rows, "");
}

static void write_row(dump *self, row cells)
{
    const ss_process *process = self->process;
    ss_rows_int(&self->rows, self->row_count++);
    ss_rows_string(&self->rows, cells.event);
    ss_rows_string(&self->rows, cells.type);
    if (cells.name)
        ss_rows_string(&self->rows, cells.name);
    else
        put_spelling(self, &self->names, cells.name_id);
    ss_rows_int(&self->rows, cells.time);
    ss_rows_int(&self->rows, process->pid);
    ss_rows_int(&self->rows,
                cells.thread < process->threads.count ? process->threads.items[cells.thread].id : process->pid);
    if (cells.has_device && cells.device)
        ss_put_int(&self->text, cells.device & UINT8_MAX);
    put_gathered(self, &self->text, cells.has_device ? "cpu" : "N/A");
    if (cells.has_address)
        ss_put_address(&self->text, cells.address);
    put_gathered(self, &self->text, "N/A");
    if (self->attributes.length)
        ss_put_byte(&self->attributes, '}');
    put_gathered(self, &self->attributes, "");
    put_spelling(self, &self->python_stacks, cells.stack);
    put_spelling(self, &self->native_stacks, cells.stack);
    self->writing &= ss_rows_end(&self->rows);
}

static void write_named(dump *self, const char *event_name, const char *type, const ss_event *event, ss_device device)
{
    write_row(self, (row){event_name, type, NULL, event->range.name, event->time, event->thread, device, true,
                          .stack = event->kind == SS_EVENT_END ? 0 : event->range.stack});
}

/* Nested labels are one path with slashes. msmemscope keeps the outermost three. */
static void gather_labels(dump *self, const ss_block *block)
{
    const uint64_t *stated = ss_map_get(&self->labels, block->id);
    const char *path = stated ? ss_text(self->process, (ss_name)*stated) + 1
                              : ss_text(self->process, ss_stack_label(self->process, block->stack));
    for (int count = 0; count < 3 && *path; count++) {
        size_t length = strcspn(path, "/");
        ss_put_byte(&self->text, '@');
        ss_put(&self->text, path, length);
        path += length + (path[length] == '/');
    }
}

static void add_owner(dump *self, const ss_block *block)
{
    ss_owner owner = block->owner;
    ss_put_text(&self->text, "PTA");
    if (owner != SS_OWNER_OTHER) {
        ss_put_byte(&self->text, '@');
        ss_put_text(&self->text, owner == SS_OWNER_PARAMETER ? "weight" : ss_owner_name(owner));
    }
    gather_labels(self, block);
    add_gathered(self, "owner");
}

static const char *pool_of(const ss_block *block)
{
    if (block->origin == SS_ORIGIN_SEGMENT)
        return "HAL";
    return block->origin == SS_ORIGIN_PINNED ? "HOST_PINNED" : "PTA";
}

static void track_address(dump *self, const ss_event *event)
{
    if (event->kind == SS_EVENT_ALLOC)
        self->text.failed |= !ss_map_set(&self->allocations, event->block.address, event->block.id);
    else
        ss_map_remove(&self->allocations, event->block.address, NULL);
}

static void write_block(dump *self, const ss_event *event, int64_t live_bytes)
{
    const ss_block *block = &event->block;
    bool allocates = event->kind == SS_EVENT_ALLOC;
    bool is_segment = block->origin == SS_ORIGIN_SEGMENT;
    if (!is_segment && (self->options->events & SS_DUMP_ACCESS))
        track_address(self, event);
    if (!(self->options->events & (allocates ? SS_DUMP_ALLOC : SS_DUMP_FREE)))
        return;
    add_extent(self, block->id, block->address, block->bytes);
    if (block->origin == SS_ORIGIN_PINNED)
        add_text(self, "pinned", "true");
    if (allocates ? ss_block_was_there(block) : block->flags & SS_BLOCK_CUT) {
        add_text(self, "shadow", "true");
    } else if (!is_segment) {
        /* The CPU's allocator keeps nothing in reserve. */
        if (!block->device || block->reserved >= 0)
            add_number(self, "total", block->device ? block->reserved : live_bytes);
        add_number(self, "used", live_bytes);
    }
    if (allocates && !is_segment)
        add_owner(self, block);
    write_row(self, (row){allocates ? "MALLOC" : "FREE", pool_of(block), "N/A", 0, event->time, event->thread,
                          block->device, true, true, block->address, allocates ? block->stack : 0});
}

static void write_access(dump *self, const ss_event *event, const ss_argument *tensor, uint64_t id)
{
    const char *dtype = ss_text(self->process, tensor->dtype);
    uint64_t bytes = ss_dtype_named(dtype).size;
    for (uint32_t i = 0; i < tensor->count; i++)
        bytes *= (uint64_t)tensor->values[i];
    add_extent(self, id, tensor->address, (int64_t)bytes);
    add_text(self, "type", "PTA");
    ss_put_text(&self->text, "torch.");
    add_text(self, "dtype", dtype);
    ss_put_text(&self->text, "torch.Size([");
    for (uint32_t i = 0; i < tensor->count; i++)
        ss_put_after(&self->text, i ? ", " : "", tensor->values[i]);
    add_text(self, "shape", "])");
    write_row(self, (row){"ACCESS", tensor->access & SS_ACCESS_WRITE ? "WRITE" : "READ", NULL, event->range.name,
                          event->time, event->thread, tensor->device, true, true, tensor->address, event->range.stack});
}

static void write_accesses(dump *self, const ss_event *event)
{
    const ss_detail *detail = event->range.detail;
    for (uint32_t i = 0; detail && i < detail->argument_count; i++) {
        const ss_argument *tensor = &detail->arguments[i];
        const uint64_t *id = tensor->access && tensor->address ? ss_map_get(&self->allocations, tensor->address) : NULL;
        if (id)
            write_access(self, event, tensor, *id);
    }
}

static bool is_dispatched(const dump *self, const ss_range *range)
{
    const char *name = ss_text(self->process, range->name);
    return range->category == SS_CATEGORY_OPERATOR && !ss_starts_with(name, "autograd::") &&
           (strstr(name, "::") || ss_starts_with(name, "torch._ops."));
}

/* msmemscope's operators do not nest, so only the outermost are written. */
static void write_operator(dump *self, const ss_event *event, ss_open_range *span)
{
    bool begins = event->kind == SS_EVENT_BEGIN;
    bool launches = self->options->events & SS_DUMP_LAUNCH;
    if (begins)
        span->note = (span->parent_note & IN_OPERATOR) || is_dispatched(self, &event->range);
    if (!span->note || (span->parent_note & IN_OPERATOR))
        return;
    if (begins && launches)
        write_named(self, "OP_LAUNCH", "ATEN_START", event, self->device);
    write_accesses(self, event);
    if (!begins && launches)
        write_named(self, "OP_LAUNCH", "ATEN_END", event, self->device);
}

static void write_annotation(dump *self, const ss_event *event, ss_open_range *span)
{
    if (event->kind == SS_EVENT_BEGIN) {
        self->has_step_ranges |= strcmp(ss_text(self->process, event->range.name), "step start") == 0;
        span->note = (uint64_t)++self->range_count << 1 | (span->parent_note & IN_OPERATOR);
        write_named(self, "MSTX", "Range_start", event, self->device);
    } else if (!(span->range.flags & SS_RANGE_CUT)) {
        char name[48];
        snprintf(name, sizeof name, "Range end from id %llu", (unsigned long long)(span->note >> 1));
        write_row(self, (row){"MSTX", "Range_end", name, 0, event->time, event->thread, self->device, true});
    }
}

static void write_kernel(dump *self, const ss_event *event)
{
    const ss_thread *stream = &self->process->threads.items[event->range.thread];
    if (!(self->options->events & SS_DUMP_LAUNCH) || !ss_export_wants_device(self->options, stream->device))
        return;
    add_number(self, "streamId", stream->id);
    add_number(self, "taskId", (int64_t)event->range.correlation);
    write_named(self, "KERNEL_LAUNCH", event->kind == SS_EVENT_BEGIN ? "KERNEL_EXECUTE_START" : "KERNEL_EXECUTE_END",
                event, stream->device);
}

static void write_range(dump *self, const ss_event *event, ss_open_range *span)
{
    if (event->range.category == SS_CATEGORY_ANNOTATION)
        write_annotation(self, event, span);
    else if (!ss_is_device_work(event->range.category))
        write_operator(self, event, span);
    else if (event->range.thread < self->process->threads.count)
        write_kernel(self, event);
}

static void write_system(dump *self, const char *type, const char *name, ss_time time)
{
    write_row(self, (row){"SYSTEM", type, name, .time = time});
}

/* msmemscope takes its steps from "step start" ranges or from these rows, never from both. */
static void write_steps_until(dump *self, ss_window window, ss_time time)
{
    const ss_steps *steps = ss_process_main_steps(self->process);
    for (; self->next_step < steps->count && steps->items[self->next_step].end < time; self->next_step++) {
        char number[24];
        snprintf(number, sizeof number, "%zu", self->process->cycle.steps_before + self->next_step + 1);
        if (!self->has_step_ranges && ss_window_holds_step(window, &steps->items[self->next_step]))
            write_system(self, "STEP", number, steps->items[self->next_step].end);
    }
}

static void write_snapshots_until(dump *self, ss_window window, ss_time time)
{
    for (; self->next_note < self->process->notes.count; self->next_note++) {
        const ss_note *note = &self->process->notes.items[self->next_note];
        if (strcmp(note->topic, "snapshot") != 0 || note->time < window.begin || note->time >= window.end)
            continue;
        if (note->time >= time)
            return;
        if (self->most_reserved) {
            add_number(self, "reserved", self->reserved);
            add_number(self, "max_reserved", self->most_reserved);
        }
        add_number(self, "allocated", self->allocated);
        add_number(self, "max_allocated", self->most_allocated);
        write_row(self, (row){"SNAPSHOT", "SNAPSHOT", note->text, 0, note->time, UINT32_MAX, self->device, true});
    }
}

static void follow_totals(dump *self, const ss_pass *pass, const ss_block *block)
{
    if (block->device != self->device)
        return;
    self->allocated = ss_pass_live_bytes(pass, block->device);
    self->most_allocated = SS_MAX(self->most_allocated, self->allocated);
    self->reserved = block->reserved >= 0 ? block->reserved : self->reserved;
    self->most_reserved = SS_MAX(self->most_reserved, self->reserved);
}

static void write_event(dump *self, ss_pass *pass, const ss_event *event)
{
    if (event->kind == SS_EVENT_BEGIN || event->kind == SS_EVENT_END) {
        write_range(self, event, ss_pass_span(pass));
    } else if (event->kind == SS_EVENT_MARK) {
        write_named(self, "MSTX", "Mark", event, self->device);
    } else if (event->kind == SS_EVENT_ALLOC || event->kind == SS_EVENT_FREE) {
        follow_totals(self, pass, &event->block);
        if (ss_export_wants_device(self->options, event->block.device))
            write_block(self, event, ss_pass_live_bytes(pass, event->block.device));
    } else if (event->kind == SS_EVENT_OOM && ss_export_wants_device(self->options, event->block.device)) {
        add_number(self, "req_size", event->block.bytes);
        write_row(self, (row){"OOM_DETAIL", "OOM_TRIGGER", "OOM_Trigger", 0, event->time, event->thread,
                              event->block.device, true, .stack = event->block.stack});
    }
}

/* A block's label comes later in the record than its allocation, so labels are collected in a first pass. */
static ss_status find_labels(dump *self, ss_process *process, ss_error *err)
{
    ss_cursor *cursor;
    SS_TRY(ss_cursor_open(process, SS_WANT_MEMORY, &cursor, err));
    for (const ss_event *event; (event = ss_cursor_next(cursor));)
        if (event->kind >= SS_EVENT_ALLOC && event->kind <= SS_EVENT_TAG &&
            ss_text(process, event->block.label)[0] == SS_USER_LABEL_MARK)
            self->text.failed |= !ss_map_set(&self->labels, event->block.id, event->block.label);
    return ss_cursor_close(cursor, err);
}

static ss_status write_events(dump *self, const ss_export_part *part, ss_error *err)
{
    unsigned details = self->options->events & SS_DUMP_ACCESS ? SS_WANT_DETAILS : 0;
    ss_pass *pass;
    SS_TRY(ss_pass_open(part, SS_WANT_RANGES | SS_WANT_MEMORY | details, &pass, err));
    ss_time latest = SS_MIN(part->process->end, part->window.end);
    write_system(self, "START_TRACE", "N/A", SS_MAX(part->process->begin, part->window.begin));
    for (const ss_event *event; self->writing && (event = ss_pass_next(pass));) {
        write_steps_until(self, part->window, event->time);
        write_snapshots_until(self, part->window, event->time);
        write_event(self, pass, event);
        latest = SS_MAX(latest, event->time);
    }
    write_steps_until(self, part->window, INT64_MAX);
    write_snapshots_until(self, part->window, INT64_MAX);
    write_system(self, "STOP_TRACE", "N/A", latest);
    return ss_pass_close(pass, err);
}

static ss_status write_part(dump *self, const ss_export *job, const ss_export_part *part, ss_error *err)
{
    const ss_export_options *options = &job->options;
    *self = (dump){self->rows, options, part->process, .writing = true};
    self->names = (ss_spellings){part->process, ss_describe_name, self->rows.quote};
    self->python_stacks =
        (ss_spellings){part->process, NULL, self->rows.quote, describe_python, &options->python_depth};
    self->native_stacks =
        (ss_spellings){part->process, NULL, self->rows.quote, describe_native, &options->native_depth};
    ss_status status = ss_part_device(job, part, &self->device, err);
    if (status == SS_OK && ss_process_is_capture(part->process))
        status = find_labels(self, part->process, err);
    if (status == SS_OK)
        status = write_events(self, part, err);
    bool fits = !self->text.failed && !self->attributes.failed;
    fits &= ss_spellings_release(&self->names);
    fits &= ss_spellings_release(&self->python_stacks);
    fits &= ss_spellings_release(&self->native_stacks);
    ss_buffer_release(&self->text);
    ss_buffer_release(&self->attributes);
    ss_map_release(&self->allocations);
    ss_map_release(&self->labels);
    return status == SS_OK && !fits ? ss_fail_nomem(err) : status;
}

static ss_status write_dump(const ss_export *job, bool is_database, ss_error *err)
{
    if (job->options.has_device)
        SS_TRY(ss_export_check_memory(job, err));
    dump self = {0};
    SS_TRY(ss_rows_open(&self.rows, job->output, is_database, err));
    ss_rows_table(&self.rows, "memscope_dump", COLUMNS);
    ss_status status = SS_OK;
    for (size_t i = 0; status == SS_OK && i < job->parts.count; i++)
        if (job->parts.items[i].process->role == SS_ROLE_RANK)
            status = write_part(&self, job, &job->parts.items[i], err);
    return ss_rows_close(&self.rows, status, err);
}

ss_status ss_export_memscope_csv(const ss_export *job, ss_error *err)
{
    return write_dump(job, false, err);
}

ss_status ss_export_memscope_db(const ss_export *job, ss_error *err)
{
    return write_dump(job, true, err);
}
