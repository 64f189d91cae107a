#include "analyze/watch.h"

#include <inttypes.h>

enum { NON_FINITE = SS_WATCH_NEW_NAN | SS_WATCH_NEW_INF, MOST_DIMENSIONS = 16 };

/* Takes the innermost frame off *stack if it names an operator. */
static const char *pop_operator(const ss_process *process, ss_stack *stack)
{
    const ss_frame *frame = ss_stack_frame(process, *stack);
    if (!frame || frame->kind != SS_FRAME_NATIVE)
        return NULL;
    *stack = frame->parent;
    return ss_text(process, frame->function);
}

static ss_watch_change change_of(const ss_process *process, const ss_note *note, const ss_watch_note *decoded)
{
    ss_watch_change change = {*decoded, note->time, ss_steps_find(ss_process_main_steps(process), note->time),
                              note->stack};
    if (!(decoded->flags & SS_WATCH_BY_OPERATOR))
        return change;
    change.operator_name = pop_operator(process, &change.stack);
    for (const char *outer; (outer = pop_operator(process, &change.stack));)
        if (!change.inside && !ss_starts_with(outer, "autograd::engine"))
            change.inside = outer;
    return change;
}

static ss_watch watch_of(const ss_process *process, int64_t number, ss_watch_change start)
{
    const char *kind = start.note.description;
    size_t length = strcspn(kind, " ");
    return (ss_watch){process, number, kind + length + (kind[length] != 0), kind, (int)length, start};
}

/* False when memory runs out. `places` gives each watch's index by its number. */
static bool read_note(const ss_process *process, const ss_note *note, ss_map *places, ss_watches *out)
{
    ss_watch_note decoded;
    if (strcmp(note->topic, SS_NOTE_WATCH) != 0 || !ss_watch_note_decode(note->text, &decoded))
        return true;
    ss_watch_change change = change_of(process, note, &decoded);
    if (decoded.event == SS_WATCH_BEGUN)
        return ss_map_set(places, (uint64_t)note->value, out->count) &&
               ss_vec_push(out, watch_of(process, note->value, change));
    const uint64_t *place = ss_map_get(places, (uint64_t)note->value);
    if (!place || *place >= out->count)
        return true;
    ss_watch *watch = &out->items[*place];
    watch->change_count = decoded.changes;
    if (decoded.event == SS_WATCH_CHANGED)
        return ss_vec_push(&watch->changes, change);
    watch->ending = (ss_watch_event)decoded.event;
    return true;
}

const ss_watch_change *ss_watch_first_with(const ss_watch *watch, int64_t flags)
{
    SS_VEC_EACH (const ss_watch_change, change, &watch->changes)
        if (change->note.flags & flags)
            return change;
    return NULL;
}

const ss_watch_change *ss_watch_main_change(const ss_watch *watch)
{
    const ss_watch_change *bad = ss_watch_first_with(watch, NON_FINITE);
    return bad ? bad : watch->changes.count ? watch->changes.items : &watch->start;
}

static int severity(const ss_watch *watch)
{
    return (watch->changes.count > 0) + (ss_watch_first_with(watch, NON_FINITE) != NULL);
}

static int compare_watches(const void *a, const void *b)
{
    int order = SS_COMPARE(severity(b), severity(a));
    return order ? order : SS_COMPARE(ss_watch_main_change(a)->time, ss_watch_main_change(b)->time);
}

ss_status ss_watches_read(const ss_trace *trace, ss_watches *out, ss_error *err)
{
    *out = (ss_watches){0};
    bool fits = true;
    for (size_t i = 0; fits && i < trace->processes.count; i++) {
        const ss_process *process = trace->processes.items[i];
        ss_map places = {0};
        SS_VEC_EACH (const ss_note, note, &process->notes)
            fits = fits && read_note(process, note, &places, out);
        ss_map_release(&places);
    }
    ss_vec_sort(out, compare_watches);
    return fits ? SS_OK : ss_fail_nomem(err);
}

void ss_watches_release(ss_watches *watches)
{
    SS_VEC_EACH (ss_watch, watch, watches)
        ss_vec_release(&watch->changes);
    ss_vec_release(watches);
}

void ss_watch_describe(const ss_watch *watch, const ss_watch_change *change, ss_buffer *text)
{
    int64_t flags = change->note.flags;
    bool is_sure = !(flags & SS_WATCH_CONCURRENT);
    if (change->operator_name)
        ss_buffer_printf(text, "%s%s", change->operator_name, is_sure ? "" : ", or work on another thread,");
    else
        ss_buffer_append_string(text, is_sure ? "code outside any operator" : "work on another thread");
    if (flags & NON_FINITE)
        ss_buffer_printf(text, " put %s into", flags & SS_WATCH_NEW_NAN ? "NaN" : "Inf");
    else
        ss_buffer_append_string(text, " first changed");
    ss_buffer_printf(text, " '%s'", watch->name);
    if (change->step >= 0)
        ss_buffer_printf(text, " in step %" PRId64, change->step);
}

static void describe_index(const ss_watch *watch, int64_t flat, ss_buffer *text)
{
    int64_t index[MOST_DIMENSIONS];
    size_t count = 0;
    char *at = memchr(watch->kind, '[', (size_t)watch->kind_length);
    while (at && (*at == '[' || *at == ',') && count < MOST_DIMENSIONS && (index[count] = strtoll(at + 1, &at, 10)) > 0)
        count++;
    for (size_t i = count; i-- > 0;) {
        int64_t size = index[i];
        index[i] = flat % size;
        flat /= size;
    }
    for (size_t i = 0; i < count; i++)
        ss_buffer_printf(text, "%s%" PRId64 "%s", i ? ", " : "; the first at [", index[i], i + 1 == count ? "]" : "");
}

void ss_watch_describe_values(const ss_watch *watch, const ss_watch_change *change, ss_buffer *text)
{
    const ss_watch_note *note = &change->note;
    if (note->nans > 0)
        ss_buffer_printf(text, "%" PRId64 " NaN%s", note->nans, note->infinities > 0 ? ", " : "");
    if (note->infinities > 0)
        ss_buffer_printf(text, "%" PRId64 " Inf", note->infinities);
    if (note->first_bad >= 0)
        describe_index(watch, note->first_bad, text);
}
