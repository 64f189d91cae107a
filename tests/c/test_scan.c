/* Shared passes: who gets which events, who ends when, and what the event limit leaves out. */
#include "analyze/results.h"
#include "made_trace.h"

enum { STEPS = 20, STEP_NS = 1000, EVENTS_PER_STEP = 4 };

static const ss_source *made_source;
static ss_source counting_source;
static int passes;

static ss_status open_and_count(ss_process *process, unsigned wanted, void **reading, ss_error *err)
{
    passes++;
    return made_source->open(process, wanted, reading, err);
}

/* Each step has two operators, and a block of 100 bytes. */
static ss_process *add_rank(ss_trace *trace, int rank, int steps)
{
    ss_process *process = made_process(trace, rank, SS_HAS_OPERATORS | SS_HAS_MEMORY);
    for (ss_time at = 0; at < (ss_time)steps * STEP_NS; at += STEP_NS) {
        made_step(process, at, at + STEP_NS);
        made_range(process, 0, SS_CATEGORY_OPERATOR, "aten::mm", at + 10, at + 20);
        made_range(process, 0, SS_CATEGORY_OPERATOR, "aten::mm", at + 30, at + 40);
        made_block(process, 100, at + 15, at + 35);
    }
    made_source = process->source;
    counting_source = *made_source;
    counting_source.open = open_and_count;
    process->source = &counting_source;
    return process;
}

typedef struct listener {
    int most; /* events; 0 for all */
    ss_reply last_reply;
    int events, endings;
    bool has_ended;
} listener;

static ss_reply count_event(void *state, ss_cursor *at, const ss_event *event)
{
    listener *self = *(listener **)state;
    CHECK(at && event && !self->has_ended);
    return ++self->events == self->most ? self->last_reply : SS_REPLY_MORE;
}

static ss_status count_ending(void *state, ss_cursor *at, ss_error *err)
{
    (void)at;
    (void)err;
    listener *self = *(listener **)state;
    self->endings++;
    self->has_ended = true;
    return SS_OK;
}

static void listen_to(ss_event_scan *scan, unsigned wanted, listener *who)
{
    CHECK(
        ss_subscribe(scan, (ss_subscriber){wanted, count_event, count_ending}, (const void *)&who, sizeof(listener *)));
}

static void subscribers_share_one_pass(ss_reply reply)
{
    ss_trace *trace = ss_trace_create("made");
    ss_event_scan scan = {add_rank(trace, 0, STEPS)};
    listener brief = {5, reply};
    listener ranges = {0};
    listener blocks = {0};
    listener follower = {0};
    listener idle = {0};
    listen_to(&scan, 0, &idle);
    listen_to(&scan, SS_WANT_RANGES, &brief);
    listen_to(&scan, SS_WANT_RANGES, &ranges);
    listen_to(&scan, SS_WANT_MEMORY, &blocks);
    scan.until = &brief.has_ended;
    listen_to(&scan, SS_WANT_RANGES, &follower);
    passes = 0;
    bool fails = reply == SS_REPLY_NOMEM;
    CHECK_EQUAL(ss_event_scan_run(&scan, NULL), fails ? SS_ERR_NOMEM : SS_OK);
    CHECK_EQUAL(passes, 1);
    CHECK(brief.events == 5 && follower.events == 4 && idle.events == 0);
    CHECK_EQUAL(ranges.events, fails ? 4 : EVENTS_PER_STEP * STEPS);
    CHECK_EQUAL(blocks.events, fails ? 2 : 2 * STEPS);
    CHECK(brief.endings == 1 && ranges.endings == 1 && blocks.endings == 1 && follower.endings == 1 &&
          idle.endings == 1);
    ss_trace_destroy(trace);
}

/* Rank 0 made one step before it was restarted. Returns the number of passes over its three processes. */
static int compute_within(uint64_t event_limit, ss_fact_set also, size_t steps)
{
    ss_trace *trace = ss_trace_create("made");
    add_rank(trace, 0, 1);
    ss_process *restarted = add_rank(trace, 0, STEPS);
    CHECK(ss_vec_push(&restarted->peaks, (ss_device_peak){.bytes = 100}));
    add_rank(trace, 1, STEPS);
    passes = 0;
    ss_results results;
    ss_fact_set facts = SS_FACT_STEADY_OPERATORS | SS_FACT_PEAK | also;
    CHECK_EQUAL(ss_results_compute(trace, &(ss_results_options){.event_limit = event_limit}, facts, &results, NULL),
                SS_OK);
    CHECK_EQUAL(ss_results_steps_within_limit(&results), steps < STEPS ? steps : 0);
    CHECK_EQUAL(results.steady_operators.rows.items->count, 2 * (1 + 2 * steps));
    CHECK_EQUAL(results.peak.bytes, 100);
    CHECK(results.peak.has_owners);
    CHECK(!ss_results_has(&results, SS_FACT_KERNELS) && ss_results_why_missing(&results, SS_FACT_KERNELS));
    ss_results_release(&results);
    ss_trace_destroy(trace);
    return passes;
}

int main(void)
{
    subscribers_share_one_pass(SS_REPLY_ENOUGH);
    subscribers_share_one_pass(SS_REPLY_NOMEM);
    /* Like imported traces, these have no step log, so leaks take one more pass over each process of several steps. */
    CHECK_EQUAL(compute_within(0, 0, STEPS), 2 + 3 + 3);
    /* Past the limit, the last two passes read only the steps around the peak. */
    uint64_t six_steps_each = 2 * (6 * EVENTS_PER_STEP - 1);
    CHECK_EQUAL(compute_within(six_steps_each, 0, 6), 2 + 2 + 2 + 2);
    CHECK_EQUAL(compute_within(six_steps_each, SS_FACT_MEMORY, 6), 2 + 3 + 3 + 2);
    return 0;
}
