#include "model/scan.h"

enum {
    RANGE_KINDS =
        1 << SS_EVENT_BEGIN | 1 << SS_EVENT_END | 1 << SS_EVENT_MARK | 1 << SS_EVENT_SAMPLE | 1 << SS_EVENT_GAP,
    MEMORY_KINDS = 1 << SS_EVENT_ALLOC | 1 << SS_EVENT_FREE | 1 << SS_EVENT_TAG | 1 << SS_EVENT_OOM | 1 << SS_EVENT_GAP,
    SKIPS = SS_SKIP_PYTHON | SS_SKIP_HOST
};

typedef struct ss_subscription {
    ss_subscriber subscriber;
    const bool *until;
    bool has_ended;
} subscription;

typedef struct pass {
    ss_listener *listeners;
    subscription *details;
    size_t count;
    ss_cursor *cursor;
    size_t listening;
    ss_status status; /* the first failure */
    ss_error *err;
} pass;

static bool add(ss_event_scan *scan, ss_subscriptions *list, ss_subscriber subscriber, void *state)
{
    unsigned kinds = (subscriber.wanted & SS_WANT_RANGES ? RANGE_KINDS : 0) |
                     (subscriber.wanted & SS_WANT_MEMORY ? MEMORY_KINDS : 0);
    bool fits = state && ss_vec_reserve(&list->details, list->details.count + 1) &&
                ss_vec_push(&list->listeners, (ss_listener){kinds, subscriber.on_event, state}) &&
                ss_vec_push(&list->details, (subscription){subscriber, scan->until});
    scan->out_of_memory |= !fits;
    return fits;
}

void *ss_subscribe(ss_event_scan *scan, ss_subscriber subscriber, const void *state, size_t size)
{
    void *copy = ss_arena_alloc(&scan->states, size);
    return add(scan, &scan->subscribers, subscriber, copy) ? memcpy(copy, state, size) : NULL;
}

void ss_subscribe_ahead(ss_event_scan *scan, ss_subscriber subscriber, void *state)
{
    add(scan, &scan->ahead, subscriber, state);
}

static void end(pass *self, size_t index)
{
    ss_listener *listener = &self->listeners[index];
    subscription *ended = &self->details[index];
    if (ended->has_ended)
        return;
    ended->has_ended = true;
    self->listening -= listener->kinds != 0;
    listener->kinds = 0;
    bool is_well = self->status == SS_OK;
    ss_status status = ended->subscriber.on_end
                           ? ended->subscriber.on_end(listener->state, self->cursor, is_well ? self->err : NULL)
                           : SS_OK;
    self->status = is_well ? status : self->status;
}

/* After a failure that is all of them. Returns whether the pass goes on. */
static bool end_the_unneeded(pass *self)
{
    for (size_t i = 0; i < self->count; i++)
        if (self->listeners[i].kinds && (self->status != SS_OK || (self->details[i].until && *self->details[i].until)))
            end(self, i);
    return self->listening && self->status == SS_OK;
}

static bool take_reply(void *context, size_t index, ss_reply reply)
{
    pass *self = context;
    if (reply == SS_REPLY_NOMEM)
        self->status = ss_fail_nomem(self->err);
    end(self, index);
    return end_the_unneeded(self);
}

static unsigned wanted_by_all(const pass *self)
{
    unsigned wanted = SKIPS;
    for (size_t i = 0; i < self->count; i++) {
        unsigned own = self->listeners[i].kinds ? self->details[i].subscriber.wanted : 0;
        own |= own & SS_WANT_NESTING ? SS_WANT_RANGES : 0;
        wanted |= own & SS_WANT_ALL;
        if (own & SS_WANT_RANGES)
            wanted &= own | SS_WANT_ALL;
    }
    return wanted;
}

static ss_status run_pass(ss_event_scan *scan, ss_subscriptions *all, ss_status status, ss_error *err)
{
    pass self = {all->listeners.items, all->details.items, all->details.count, .status = status, .err = err};
    for (size_t i = 0; i < self.count; i++)
        self.listening += self.listeners[i].kinds != 0;
    if (end_the_unneeded(&self))
        self.status = ss_cursor_open(scan->process, wanted_by_all(&self), &self.cursor, err);
    if (self.cursor) {
        ss_cursor_use_owners(self.cursor, scan->owners);
        if (scan->end)
            ss_cursor_narrow(self.cursor, scan->begin, scan->end);
        ss_cursor_send(self.cursor, self.listeners, self.count, take_reply, &self);
    }
    for (size_t i = 0; i < self.count; i++)
        if (self.listeners[i].kinds)
            end(&self, i);
    for (size_t i = 0; i < self.count; i++)
        end(&self, i);
    ss_vec_release(&all->listeners);
    ss_vec_release(&all->details);
    status = ss_cursor_close(self.cursor, self.status == SS_OK ? err : NULL);
    return self.status == SS_OK ? status : self.status;
}

ss_status ss_event_scan_run(ss_event_scan *scan, ss_error *err)
{
    ss_status status = run_pass(scan, &scan->ahead, scan->out_of_memory ? ss_fail_nomem(err) : SS_OK, err);
    status = run_pass(scan, &scan->subscribers, status, err);
    ss_arena_release(&scan->states);
    return status;
}

ss_status ss_event_scan_alone(ss_process *process, ss_subscriber subscriber, void *state, ss_error *err)
{
    ss_event_scan scan = {process};
    add(&scan, &scan.subscribers, subscriber, state);
    return ss_event_scan_run(&scan, err);
}
