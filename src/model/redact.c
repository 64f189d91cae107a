#include "model/redact.h"

#include "model/redact_text.h"

/* A process of its own, whose source reads the original's and translates every id. */
typedef struct view {
    ss_process *original, *process;
    ss_redactor redactor;
    SS_VEC(ss_name) names;   /* by the original's id; 0 until it is needed */
    SS_VEC(ss_stack) stacks; /* for the first frames of the original */
} view;

typedef struct reading {
    view *view;
    void *original;
    ss_arena details; /* of the latest events */
} reading;

static const char *redact_string(view *self, const char *text)
{
    return ss_redact_text(&self->redactor, text, strlen(text));
}

static ss_name intern_result(view *self)
{
    ss_buffer *result = &self->redactor.result;
    self->process->out_of_memory |= result->failed;
    return result->failed ? 0 : ss_process_intern(self->process, ss_buffer_text(result), result->length);
}

static ss_name translate_name(view *self, ss_name name)
{
    if (!name || name > self->original->names.entries.count)
        return 0;
    if (!ss_vec_extend(&self->names, (size_t)name + 1)) {
        self->process->out_of_memory = true;
        return 0;
    }
    if (!self->names.items[name]) {
        ss_redact_text(&self->redactor, ss_text(self->original, name), ss_names_length(&self->original->names, name));
        self->names.items[name] = intern_result(self);
    }
    return self->names.items[name];
}

/* A frame's parent has a smaller id, so going through them in order needs no recursion. */
static ss_stack translate_stack(view *self, ss_stack stack)
{
    if (!ss_stack_frame(self->original, stack))
        return 0;
    while (self->stacks.count < stack) {
        ss_frame frame = self->original->frames.items[self->stacks.count];
        frame.parent = frame.parent && frame.parent <= self->stacks.count ? self->stacks.items[frame.parent - 1] : 0;
        frame.function = translate_name(self, frame.function);
        ss_redact_file(&self->redactor, ss_text(self->original, frame.file));
        frame.file = intern_result(self);
        if (!ss_vec_push(&self->stacks, ss_process_intern_frame(self->process, frame))) {
            self->process->out_of_memory = true;
            return 0;
        }
    }
    return self->stacks.items[stack - 1];
}

static const ss_detail *translate_detail(reading *self, const ss_detail *detail)
{
    ss_detail *copy = ss_arena_alloc(&self->details, sizeof *copy + detail->argument_count * sizeof(ss_argument));
    self->view->process->out_of_memory |= !copy;
    if (!copy)
        return NULL;
    ss_argument *arguments = (ss_argument *)(copy + 1);
    *copy = *detail;
    copy->arguments = arguments;
    copy->group = translate_name(self->view, detail->group);
    for (uint32_t i = 0; i < detail->argument_count; i++) {
        arguments[i] = detail->arguments[i];
        arguments[i].dtype = translate_name(self->view, arguments[i].dtype);
    }
    return copy;
}

/* END, FREE and TAG come with only some of their members (process.h). */
static void translate_event(reading *self, ss_event *event)
{
    uint8_t kind = event->kind;
    if (kind == SS_EVENT_ALLOC || kind == SS_EVENT_OOM || kind == SS_EVENT_TAG) {
        event->block.label = translate_name(self->view, event->block.label);
        event->block.stack = kind == SS_EVENT_TAG ? 0 : translate_stack(self->view, event->block.stack);
    } else if (kind != SS_EVENT_FREE && kind != SS_EVENT_GAP) {
        ss_range *range = &event->range;
        range->name = kind == SS_EVENT_END ? 0 : translate_name(self->view, range->name);
        range->stack = kind == SS_EVENT_END ? 0 : translate_stack(self->view, range->stack);
        range->detail = range->detail && kind != SS_EVENT_SAMPLE ? translate_detail(self, range->detail) : NULL;
    }
}

/* Reading can add threads and flaws. */
static void catch_up(view *self)
{
    const ss_process *original = self->original;
    ss_process *process = self->process;
    process->has = original->has;
    process->begin = original->begin;
    process->end = original->end;
    process->out_of_memory |= ss_process_check(original, NULL) != SS_OK || self->redactor.result.failed ||
                              !ss_vec_extend(&process->threads, original->threads.count);
    for (size_t i = 0; i < original->threads.count && !process->out_of_memory; i++) {
        process->threads.items[i] = original->threads.items[i];
        process->threads.items[i].name = translate_name(self, original->threads.items[i].name);
    }
    for (size_t i = 0; i < original->flaws.count; i++)
        ss_process_add_flaw(process, "%s", redact_string(self, original->flaws.items[i]));
}

static ss_status open_view(ss_process *process, unsigned wanted, void **out, ss_error *err)
{
    reading *self = calloc(1, sizeof *self);
    if (!self)
        return ss_fail_nomem(err);
    self->view = process->source_state;
    ss_process *original = self->view->original;
    ss_status status = original->source ? original->source->open(original, wanted, &self->original, err) : SS_OK;
    if (status == SS_OK)
        *out = self;
    else
        free(self);
    return status;
}

static ss_status read_view(void *state, ss_event **events, size_t *count, ss_error *err)
{
    reading *self = state;
    const ss_source *source = self->view->original->source;
    *count = 0;
    ss_arena_release(&self->details);
    SS_TRY(source ? source->read(self->original, events, count, err) : SS_OK);
    catch_up(self->view);
    for (size_t i = 0; i < *count; i++)
        translate_event(self, &(*events)[i]);
    return SS_OK;
}

static void close_view(void *state)
{
    reading *self = state;
    if (self->view->original->source)
        self->view->original->source->close(self->original);
    ss_arena_release(&self->details);
    free(self);
}

static void release_view(void *state)
{
    view *self = state;
    ss_process_destroy(self->original);
    ss_redactor_release(&self->redactor);
    ss_vec_release(&self->names);
    ss_vec_release(&self->stacks);
    free(self);
}

/* Free text and lists of folders are dropped whole. The reasons that torch.compile gives quote source lines. */
static bool is_dropped(const char *key)
{
    static const char *const parts[] = {"metadata.", "command", "argv",   "cwd",    "folder",
                                        "_paths",    "_roots",  "source", "compile"};
    for (size_t i = 0; i < SS_COUNT(parts); i++)
        if (strstr(key, parts[i]))
            return true;
    return false;
}

static const char *keep_text(view *self, const char *text)
{
    const char *copy = text ? ss_arena_strdup(&self->process->arena, redact_string(self, text)) : NULL;
    self->process->out_of_memory |= text && !copy;
    return text && !copy ? "" : copy;
}

static void learn_users(ss_redactor *redactor, const ss_process *original)
{
    const char *own = getenv("USER");
    ss_redactor_add_user(redactor, own, own ? strlen(own) : 0);
    SS_VEC_EACH (const ss_property, property, &original->properties)
        ss_redactor_learn_users(redactor, property->value);
    for (ss_name name = 1; name <= original->names.entries.count; name++)
        ss_redactor_learn_users(redactor, ss_text(original, name));
}

static void translate_facts(view *self)
{
    const ss_process *original = self->original;
    ss_process *process = self->process;
    process->host = keep_text(self, original->host);
    SS_VEC_EACH (ss_property, property, &original->properties)
        if (!is_dropped(property->key))
            ss_process_set_property(process, property->key, redact_string(self, property->value));
    ss_process_set_property(process, "redacted", "true");
    SS_VEC_EACH (ss_site_total, total, &process->site_totals)
        total->stack = translate_stack(self, total->stack);
    SS_VEC_EACH (ss_note, note, &process->notes) {
        note->text = keep_text(self, is_dropped(note->topic) ? "" : note->text);
        note->stack = translate_stack(self, note->stack);
    }
    catch_up(self);
}

#define MOVE(member) (process->member = original->member, memset(&original->member, 0, sizeof original->member))

/* Named one by one, so that a member that ss_process gains is left out until someone has seen that it holds no text. */
static void take_figures(ss_process *original, ss_process *process)
{
    process->role = original->role;
    process->rank = original->rank;
    process->world_size = original->world_size;
    process->attempt = original->attempt;
    process->pid = original->pid;
    process->parent_pid = original->parent_pid;
    MOVE(steps);
    MOVE(evaluations);
    MOVE(batches);
    MOVE(site_totals);
    MOVE(peaks);
    MOVE(notes);
    MOVE(owners);
    MOVE(has_owners);
}

static ss_status replace_with_view(ss_process **slot, const ss_names *hosts, ss_error *err)
{
    static const ss_source source = {open_view, read_view, close_view, release_view};
    view *self = calloc(1, sizeof *self);
    ss_process *process = ss_process_create();
    if (!self || !process) {
        free(self);
        ss_process_destroy(process);
        return ss_fail_nomem(err);
    }
    *self = (view){*slot, process, {*slot}};
    take_figures(self->original, process);
    process->source = &source;
    process->source_state = self;
    *slot = process;
    for (ss_name host = 1; host <= hosts->entries.count; host++)
        process->out_of_memory |= !ss_names_intern_string(&self->redactor.hosts, ss_names_text(hosts, host));
    learn_users(&self->redactor, self->original);
    translate_facts(self);
    return ss_process_check(process, err);
}

ss_status ss_trace_redact(ss_trace *trace, ss_error *err)
{
    static const ss_process nobody;
    ss_redactor redactor = {&nobody};
    for (size_t i = 0; i < trace->processes.count; i++)
        ss_names_intern_string(&redactor.hosts, trace->processes.items[i]->host);
    ss_status status = SS_OK;
    for (size_t i = 0; status == SS_OK && i < trace->processes.count; i++)
        status = replace_with_view(&trace->processes.items[i], &redactor.hosts, err);
    /* A trace's own name is often made of its host's. */
    bool fits = !redactor.hosts.out_of_memory;
    const char *path = trace->path;
    trace->path = "the recording";
    for (size_t i = 0; i < trace->remarks.count; i++) {
        const char *remark = trace->remarks.items[i];
        remark += ss_starts_with(remark, path) && ss_starts_with(remark + strlen(path), ": ") ? strlen(path) + 2 : 0;
        remark = ss_arena_strdup(&trace->arena, ss_redact_text(&redactor, remark, strlen(remark)));
        fits &= remark && !redactor.result.failed;
        trace->remarks.items[i] = remark ? remark : "";
    }
    ss_redactor_release(&redactor);
    return status == SS_OK && !fits ? ss_fail_nomem(err) : status;
}
