#include "analyze/results.h"

#include "model/stored_digest.h"

/* The summary is printed as every run ends, so it reads about a second's worth of events and no more. */
enum { DEFAULT_EVENT_LIMIT = 10000000 };
enum { MOST_CURVES = 16, CURVE_POINTS = 5000 };

static ss_fact_set with_sources(ss_fact_set wanted)
{
    static const struct {
        ss_fact_set facts, sources;
    } needs[] = {
        {SS_FACT_PHASE_LINES, SS_FACT_DIGESTS},
        {SS_FACT_DIGESTS, SS_FACT_RANKS},
        {SS_FACT_CURVES, SS_FACT_HOLDINGS},
        {SS_FACT_HOLDINGS | SS_FACT_POOLS, SS_FACT_MEMORY},
        {SS_FACT_EXHAUSTION, SS_FACT_PEAK},
        {SS_FACT_PEAK | SS_FACT_STEADY_OPERATORS, SS_FACT_STACK_TIMES},
        {SS_FACT_STACK_TIMES | SS_FACT_WORKERS, SS_FACT_STALLS},
    };
    for (size_t i = 0; i < SS_COUNT(needs); i++)
        wanted |= wanted & needs[i].facts ? needs[i].sources : 0;
    return wanted | SS_FACT_TIMINGS;
}

static void set_missing(ss_results *results, ss_fact_set facts, const char *why)
{
    const char *kept = ss_arena_strdup(&results->arena, why);
    for (int bit = 0; bit < SS_FACT_COUNT; bit++)
        if (facts >> bit & 1)
            results->why_missing[bit] = kept ? kept : "memory ran out";
    results->known &= ~facts;
}

static ss_status measure_ranks(ss_results *results, const ss_results_options *options, ss_error *err)
{
    uint64_t limit = options->event_limit ? options->event_limit : DEFAULT_EVENT_LIMIT;
    uint64_t pace_limit = options->pace_event_limit ? options->pace_event_limit : limit;
    size_t count = results->timings.count;
    if (!ss_vec_extend(&results->per_rank, count))
        return ss_fail_nomem(err);
    for (size_t i = 0; i < count; i++) {
        const ss_timing *timing = &results->timings.items[i];
        ss_rank_facts *facts = &results->per_rank.items[i];
        facts->stack_times.timing = timing;
        if (!timing->steady.count)
            continue;
        if (results->known & SS_FACT_STALLS)
            SS_TRY(ss_stalls_find(timing, &facts->stalls, err));
        if (results->known & SS_FACT_STACK_TIMES)
            SS_TRY(ss_stack_times_of_steps(timing, facts->stalls.stalled, limit / count, &facts->stack_times, err));
        if (results->known & SS_FACT_WORKERS && facts->stalls.waits_for_input)
            SS_TRY(ss_measure_workers(results->trace, timing, &facts->workers, err));
        if (results->known & SS_FACT_PACE)
            SS_TRY(ss_pace_measure(timing, pace_limit / count, &facts->pace, err));
    }
    if (ss_results_lead(results))
        return SS_OK;
    ss_error why;
    ss_error_set(&why, "no steps were found, so no step time; %s", ss_no_steps_advice(results->trace));
    set_missing(results, SS_FACT_STALLS | SS_FACT_STACK_TIMES | SS_FACT_WORKERS | SS_FACT_PACE, why.message);
    return SS_OK;
}

static bool is_worth_a_pass(const ss_results *results)
{
    bool is_worth = !ss_results_steps_within_limit(results) || !ss_results_lead(results)->process->peaks.count;
    for (size_t i = 0; i < results->trace->processes.count; i++)
        is_worth |= ss_may_have_run_out(results->trace->processes.items[i]);
    return is_worth;
}

static int by_interest(const void *left, const void *right)
{
    const ss_device_memory *a = ((const ss_curve *)left)->memory;
    const ss_device_memory *b = ((const ss_curve *)right)->memory;
    if (!a->failures != !b->failures)
        return a->failures ? -1 : 1;
    if (!a->device != !b->device)
        return a->device ? -1 : 1;
    int order = SS_COMPARE(b->moments[SS_AT_PEAK].bytes, a->moments[SS_AT_PEAK].bytes);
    return order ? order : SS_COMPARE(a->process->rank, b->process->rank);
}

static ss_status measure_memory(ss_results *results, ss_memory_options options, ss_error *err)
{
    if (!(ss_trace_has(results->trace) & SS_HAS_MEMORY))
        set_missing(results, SS_FACT_PEAK | SS_FACT_EXHAUSTION,
                    "the record has no allocations, so no peak and no leaks");
    bool is_worth = results->known & SS_FACT_PEAK && is_worth_a_pass(results);
    options.holdings = results->known & SS_FACT_HOLDINGS;
    if (is_worth || results->known & SS_FACT_MEMORY)
        SS_TRY(ss_memory_analyze(results->trace, &options, &results->memory, err));
    bool ran_out = false;
    bool knows_reserved = false;
    SS_VEC_EACH (const ss_device_memory, device, &results->memory) {
        ran_out |= ss_memory_ran_out(ss_exhaustion_explain(device).kind);
        knows_reserved |= device->knows_reserved;
    }
    if (is_worth && ran_out && !options.holdings) {
        options.holdings = true;
        ss_memory_release(&results->memory);
        SS_TRY(ss_memory_analyze(results->trace, &options, &results->memory, err));
    }
    SS_VEC_EACH (const ss_device_memory, device, &results->memory) {
        const ss_moment *peak = &device->moments[SS_AT_PEAK];
        if (is_worth && ss_displaces_peak(&results->peak, device->device, peak->bytes))
            results->peak = (ss_peak){device->process->rank, device->device, peak->bytes, true, peak->owners};
        ss_exhausted_device found = {device, ss_exhaustion_explain(device)};
        if (is_worth && ss_memory_ran_out(found.exhaustion.kind) && !ss_vec_push(&results->exhaustions, found))
            return ss_fail_nomem(err);
        if (results->known & SS_FACT_CURVES && !ss_vec_push(&results->curves, (ss_curve){device}))
            return ss_fail_nomem(err);
    }
    SS_VEC_EACH (const ss_timing, timing, &results->timings)
        SS_VEC_EACH (const ss_device_peak, peak, &timing->process->peaks)
            if (ss_displaces_peak(&results->peak, peak->device, peak->bytes))
                results->peak = (ss_peak){timing->process->rank, peak->device, peak->bytes};
    ss_vec_sort(&results->curves, by_interest);
    results->curves.count = SS_MIN(results->curves.count, (size_t)MOST_CURVES);
    SS_VEC_EACH (ss_curve, curve, &results->curves)
        SS_TRY(ss_curve_trace(curve->memory, CURVE_POINTS / results->curves.count, curve, err));
    return results->known & SS_FACT_POOLS && knows_reserved
               ? ss_fragmentation_measure(results->trace, &results->pools, err)
               : SS_OK;
}

static ss_status tally(ss_results *results, ss_fact fact, ss_ops_options options, unsigned by, ss_ops *out,
                       ss_error *err)
{
    ss_error cause;
    options.by = by;
    ss_status status = results->known & fact ? ss_ops_analyze(results->trace, &options, out, &cause) : SS_OK;
    if (status == SS_ERR_NO_DATA)
        set_missing(results, fact, cause.message);
    return status == SS_OK || status == SS_ERR_NO_DATA ? SS_OK : ss_fail(err, status, "%s", cause.message);
}

static ss_step_range steady_steps(const ss_results *results, size_t count)
{
    const ss_timing *lead = ss_results_lead(results);
    if (!lead)
        return (ss_step_range){0};
    return (ss_step_range){true, (int64_t)lead->first_steady,
                           (int64_t)(lead->first_steady + (count ? count : lead->steady.count))};
}

static ss_status make_tables(ss_results *results, const ss_results_options *options, ss_error *err)
{
    unsigned has = ss_trace_has(results->trace);
    if (has & SS_HAS_SAMPLED_OPERATORS)
        set_missing(results, SS_FACT_STEADY_OPERATORS,
                    "operators were recorded on a few steps only; see stepscope ops");
    else if (!(has & SS_HAS_OPERATORS))
        set_missing(results, SS_FACT_STEADY_OPERATORS, "the record has no operators");
    size_t within = ss_results_steps_within_limit(results);
    ss_ops_options steady = {.order = has & SS_HAS_KERNELS ? SS_OPS_BY_SELF_DEVICE : SS_OPS_BY_SELF,
                             .steps = steady_steps(results, within),
                             .without_workers = true,
                             .stops_early = within > 0};
    SS_TRY(tally(results, SS_FACT_STEADY_OPERATORS, steady, SS_BY_NAME, &results->steady_operators, err));
    SS_TRY(tally(results, SS_FACT_OPERATORS, options->tables, SS_BY_NAME, &results->operators, err));
    SS_TRY(tally(results, SS_FACT_MODULES, options->tables, SS_BY_MODULE, &results->modules, err));
    SS_TRY(tally(results, SS_FACT_LINES, options->tables, SS_BY_LINE, &results->lines, err));
    if (!(has & SS_HAS_KERNELS))
        set_missing(results, SS_FACT_STEADY_KERNELS, "the record has no kernels");
    if (results->known & SS_FACT_STEADY_KERNELS)
        SS_TRY(ss_kernels_analyze(results->trace, &(ss_kernels_options){steady_steps(results, 0)},
                                  &results->steady_kernels, err));
    return results->known & SS_FACT_KERNELS
               ? ss_kernels_analyze(results->trace, &options->kernels, &results->kernels, err)
               : SS_OK;
}

static ss_status compare_ranks(ss_results *results, ss_error *err)
{
    const ss_timing *first = results->timings.items;
    bool is_job = results->timings.count > 1 || ss_count_stored_digests(results->trace) ||
                  (first && first->process->world_size > 1 && ss_process_is_capture(first->process));
    if (!is_job && !(results->known & SS_FACT_DIGESTS))
        set_missing(results, SS_FACT_RANKS, "the record has one process, which is no part of a job");
    if (!(results->known & SS_FACT_RANKS))
        return SS_OK;
    bool reads_events = results->known & SS_FACT_DIGESTS || !ss_results_steps_within_limit(results) ||
                        (ss_trace_has(results->trace) & SS_HAS_KERNELS);
    SS_VEC_EACH (const ss_timing, timing, &results->timings)
        reads_events |= ss_rank_ending_of(timing->process) >= SS_RANK_KILLED || timing->step_count != first->step_count;
    SS_TRY(ss_ranks_analyze(&results->timings, reads_events, &results->ranks, err));
    SS_VEC_EACH (ss_rank, rank, &results->ranks.list)
        if (rank == results->ranks.straggler || results->known & SS_FACT_PHASE_LINES)
            SS_TRY(ss_digest_locate_phases(&rank->digest, err));
    return SS_OK;
}

ss_status ss_results_compute(ss_trace *trace, const ss_results_options *options, ss_fact_set wanted, ss_results *out,
                             ss_error *err)
{
    static const ss_results_options defaults;
    options = options ? options : &defaults;
    *out = (ss_results){.trace = trace, .known = with_sources(wanted), .peak.bytes = SS_UNKNOWN};
    if (ss_count_stored_digests(trace) && (options->timing.batch_size || options->timing.steps.chosen))
        return ss_fail(err, SS_ERR_USAGE, "a digest's steps and batch size are fixed; give the captures themselves");
    SS_TRY(ss_timings_of(trace, &options->timing, &out->timings, err));
    SS_TRY(measure_ranks(out, options, err));
    SS_TRY(measure_memory(out, options->memory, err));
    if (out->known & SS_FACT_LEAKS)
        SS_TRY(ss_leaks_analyze(trace, &out->leaks, err));
    if (out->known & SS_FACT_WATCHES)
        SS_TRY(ss_watches_read(trace, &out->watches, err));
    SS_TRY(make_tables(out, options, err));
    return compare_ranks(out, err);
}

void ss_results_release(ss_results *results)
{
    SS_VEC_EACH (ss_rank_facts, facts, &results->per_rank) {
        ss_stalls_release(&facts->stalls);
        ss_stack_times_release(&facts->stack_times);
        ss_pace_release(&facts->pace);
    }
    SS_VEC_EACH (ss_curve, curve, &results->curves)
        ss_curve_release(curve);
    ss_vec_release(&results->timings);
    ss_vec_release(&results->per_rank);
    ss_ops_release(&results->steady_operators);
    ss_ops_release(&results->operators);
    ss_ops_release(&results->modules);
    ss_ops_release(&results->lines);
    ss_kernels_release(&results->steady_kernels);
    ss_kernels_release(&results->kernels);
    ss_leaks_release(&results->leaks);
    ss_memory_release(&results->memory);
    ss_vec_release(&results->curves);
    ss_vec_release(&results->pools);
    ss_vec_release(&results->exhaustions);
    ss_watches_release(&results->watches);
    ss_ranks_release(&results->ranks);
    ss_arena_release(&results->arena);
}

const char *ss_results_why_missing(const ss_results *results, ss_fact fact)
{
    const char *why = results->why_missing[__builtin_ctz(fact)];
    return results->known & fact ? NULL : why ? why : "it was not asked for";
}

const ss_timing *ss_results_lead(const ss_results *results)
{
    SS_VEC_EACH (const ss_timing, timing, &results->timings)
        if (timing->steady.count)
            return timing;
    return NULL;
}

size_t ss_results_steps_within_limit(const ss_results *results)
{
    const ss_timing *lead = ss_results_lead(results);
    const ss_stack_times *read = lead ? ss_results_stack_times(results, lead->process->rank) : NULL;
    return read && read->cut_short ? read->steps.count : 0;
}

static int compare_with_rank(const void *rank, const void *timing)
{
    return SS_COMPARE(*(const int *)rank, ((const ss_timing *)timing)->process->rank);
}

const ss_timing *ss_results_timing(const ss_results *results, int rank)
{
    const ss_timings *all = &results->timings;
    return all->count ? bsearch(&rank, all->items, all->count, sizeof *all->items, compare_with_rank) : NULL;
}

#define RANK_FACT_GETTER(type, name, fact)                                                       \
    const type *ss_results_##name(const ss_results *results, int rank)                           \
    {                                                                                            \
        const ss_timing *timing = ss_results_timing(results, rank);                              \
        bool is_known = results->known & (fact) && timing && timing->steady.count;               \
        return is_known ? &results->per_rank.items[timing - results->timings.items].name : NULL; \
    }

RANK_FACT_GETTER(ss_stalls, stalls, SS_FACT_STALLS)
RANK_FACT_GETTER(ss_stack_times, stack_times, SS_FACT_STACK_TIMES)
RANK_FACT_GETTER(ss_worker_activity, workers, SS_FACT_WORKERS)
RANK_FACT_GETTER(ss_pace, pace, SS_FACT_PACE)
