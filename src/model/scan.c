#include "model/scan.h"

enum {
    RANGE_KINDS =
        1 << SS_EVENT_BEGIN | 1 << SS_EVENT_END | 1 << SS_EVENT_MARK | 1 << SS_EVENT_SAMPLE | 1 << SS_EVENT_GAP,
    MEMORY_KINDS = 1 << SS_EVENT_ALLOC | 1 << SS_EVENT_FREE | 1 << SS_EVENT_TAG | 1 << SS_EVENT_OOM | 1 << SS_EVENT_GAP,
    SKIPS = SS_SKIP_PYTHON | SS_SKIP_HOST | SS_SKIP_INNER
};

typedef struct ss_subscription {
    ss_listener listener;
    ss_subscriber subscriber;
    const bool *until;
    unsigned kinds; /* a bit for each kind of event that it still gets */
    bool has_ended;
} subscription;

typedef struct pass {
    ss_subscriptions *all;
    ss_listener *first[SS_CHAIN_COUNT];
    ss_cursor *cursor;
    ss_status status; /* the first failure */
    ss_error *err;
} pass;

static bool add(ss_event_scan *scan, ss_subscriptions *list, ss_subscriber subscriber, void *state)
{
    unsigned kinds = (subscriber.wanted & SS_WANT_RANGES ? RANGE_KINDS : 0) |
                     (subscriber.wanted & SS_WANT_MEMORY ? MEMORY_KINDS : 0);
    if (subscriber.wanted & SS_WANT_RANGES && !(subscriber.wanted & SS_SKIP_INNER))
        kinds |= 1U << SS_INNER_CHAIN;
    bool fits =
        state && ss_vec_push(list, (subscription){{subscriber.on_event, state}, subscriber, scan->until, kinds});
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
    bool is_well = self->status == SS_OK;
    ss_status status = SS_OK;
    if (ended->subscriber.on_end && !ended->has_ended)
        status = ended->subscriber.on_end(ended->listener.state, self->cursor, is_well ? self->err : NULL);
    self->status = is_well ? status : self->status;
    ended->has_ended = true;
    ended->kinds = 0;
}

/* Ends those whose `until` has come, and chains the rest. Returns whether the pass goes on. */
static bool update_chains(pass *self)
{
    SS_VEC_EACH (subscription, each, self->all)
        if (each->kinds && each->until && *each->until)
            end(self, each);
    memset((void *)self->first, 0, sizeof self->first);
    for (size_t i = self->all->count; i-- > 0;) {
        subscription *each = &self->all->items[i];
        for (int kind = 0; kind < SS_CHAIN_COUNT; kind++) {
            each->listener.next[kind] = self->first[kind];
            if (each->kinds >> kind & 1)
                self->first[kind] = &each->listener;
        }
    }
    return self->first[SS_EVENT_GAP] && self->status == SS_OK; /* every listener gets gaps */
}

static bool take_reply(void *context, ss_listener *listener, ss_reply reply)
{
    pass *self = context;
    if (reply == SS_REPLY_NOMEM)
        self->status = ss_fail_nomem(self->err);
    end(self, (subscription *)listener);
    return update_chains(self);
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

static ss_status run_pass(ss_event_scan *scan, ss_subscriptions *all, ss_status status, ss_error *err)
{
    pass self = {.all = all, .status = status, .err = err};
    if (update_chains(&self))
        self.status = ss_cursor_open(scan->process, wanted_by_all(all), &self.cursor, err);
    if (self.cursor) {
        ss_cursor_use_owners(self.cursor, scan->owners);
        if (scan->end)
            ss_cursor_narrow(self.cursor, scan->begin, scan->end);
        ss_cursor_send(self.cursor, self.first, take_reply, &self);
    }
    SS_VEC_EACH (subscription, each, all)
        if (each->kinds)
            end(&self, each);
    SS_VEC_EACH (subscription, each, all)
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
