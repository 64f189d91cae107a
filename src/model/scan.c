#include "model/scan.h"

enum {
    RANGE_KINDS =
        1 << SS_EVENT_BEGIN | 1 << SS_EVENT_END | 1 << SS_EVENT_MARK | 1 << SS_EVENT_SAMPLE | 1 << SS_EVENT_GAP,
    MEMORY_KINDS = 1 << SS_EVENT_ALLOC | 1 << SS_EVENT_FREE | 1 << SS_EVENT_TAG | 1 << SS_EVENT_OOM | 1 << SS_EVENT_GAP,
    SKIPS = SS_SKIP_PYTHON | SS_SKIP_HOST
};

typedef struct ss_subscription {
    ss_subscriber subscriber;
    void *state;
    const bool *until;
    unsigned kinds; /* a bit for each kind of event that it still gets */
} subscription;

typedef struct pass {
    ss_subscriptions *all;
    ss_cursor *cursor;
    size_t listening;
    ss_status status; /* the first failure */
    ss_error *err;
} pass;

static bool add(ss_event_scan *scan, ss_subscriptions *list, ss_subscriber subscriber, void *state)
{
    unsigned kinds = (subscriber.wanted & SS_WANT_RANGES ? RANGE_KINDS : 0) |
                     (subscriber.wanted & SS_WANT_MEMORY ? MEMORY_KINDS : 0);
    bool fits = state && ss_vec_push(list, (subscription){subscriber, state, scan->until, kinds});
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

static void end(pass *self, subscription *ended)
{
    self->listening -= ended->kinds != 0;
    ended->kinds = 0;
    if (ended->subscriber.on_end && self->status == SS_OK)
        self->status = ended->subscriber.on_end(ended->state, self->cursor, self->err);
    else if (ended->subscriber.on_end)
        ended->subscriber.on_end(ended->state, self->cursor, NULL);
}

/* After a failure that is all of them. */
static void end_the_unneeded(pass *self)
{
    SS_VEC_EACH (subscription, each, self->all)
        if (each->kinds && (self->status != SS_OK || (each->until && *each->until)))
            end(self, each);
}

static SS_RARE void take_reply(pass *self, subscription *from, ss_reply reply)
{
    if (reply == SS_REPLY_NOMEM)
        self->status = ss_fail_nomem(self->err);
    end(self, from);
    end_the_unneeded(self);
}

static unsigned wanted_by_all(const ss_subscriptions *all)
{
    unsigned wanted = SKIPS;
    SS_VEC_EACH (const subscription, each, all) {
        unsigned own = each->kinds ? each->subscriber.wanted : 0;
        own |= own & SS_WANT_NESTING ? SS_WANT_RANGES : 0;
        wanted |= own & SS_WANT_ALL;
        if (own & SS_WANT_RANGES)
            wanted &= own | SS_WANT_ALL;
    }
    return wanted;
}

static void send_events(pass *self)
{
    ss_cursor *cursor = self->cursor;
    subscription *first = self->all->items;
    subscription *last = ss_vec_last(self->all);
    for (const ss_event *event; self->listening && (event = ss_cursor_next(cursor));) {
        unsigned kind = 1U << event->kind;
        for (subscription *each = first; each <= last; each++) {
            if (!(each->kinds & kind))
                continue;
            ss_reply reply = each->subscriber.on_event(each->state, cursor, event);
            if (SS_UNLIKELY(reply != SS_REPLY_MORE))
                take_reply(self, each, reply);
        }
    }
}

static ss_status run_pass(ss_event_scan *scan, ss_subscriptions *all, ss_status status, ss_error *err)
{
    pass self = {.all = all, .status = status, .err = err};
    SS_VEC_EACH (const subscription, each, all)
        self.listening += each->kinds != 0;
    end_the_unneeded(&self);
    if (self.listening && self.status == SS_OK)
        self.status = ss_cursor_open(scan->process, wanted_by_all(all), &self.cursor, err);
    if (self.cursor) {
        ss_cursor_use_owners(self.cursor, scan->owners);
        if (scan->end)
            ss_cursor_narrow(self.cursor, scan->begin, scan->end);
        send_events(&self);
    }
    SS_VEC_EACH (subscription, each, all)
        if (each->kinds)
            end(&self, each);
    SS_VEC_EACH (subscription, each, all)
        if (!each->subscriber.wanted)
            end(&self, each);
    ss_vec_release(all);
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
