/* Which recorded process is a rank, which helps one and which only launches them. No process knows that of itself:
 * a DataLoader worker inherits RANK, and torchrun imports torch like any trainer. */
#include "base/process_start.h"
#include "capture/statements.h"
#include "read/capture/state.h"

#include <limits.h>

typedef struct member {
    ss_process *process;
    struct member *parent;
    bool is_rank, has_rank_below, superseded;
    const char *run;
} member;

typedef SS_VEC(member) family;

static const ss_capture *capture_of(const ss_process *process)
{
    return process->source == &ss_capture_source ? process->source_state : NULL;
}

static const char *property_or(const ss_process *process, const char *key, const char *otherwise)
{
    const char *value = ss_process_property(process, key);
    return value ? value : otherwise;
}

static bool is_loader_worker(const ss_process *process)
{
    return ss_process_property(process, "role") != NULL;
}

static void link_parents(family *members)
{
    ss_names ids = {0};
    SS_VEC(member *) by_id = {0};
    SS_VEC_EACH (member, each, members) {
        ss_name id = ss_names_intern_string(&ids, ss_process_property(each->process, "id"));
        if (id && ss_vec_extend(&by_id, (size_t)id + 1))
            by_id.items[id] = each;
    }
    SS_VEC_EACH (member, each, members) {
        const char *parent = property_or(each->process, "parent", "");
        ss_name id = ss_names_find(&ids, parent, strlen(parent));
        /* A parent began first, which also rules out a loop. */
        if (id && id < by_id.count && by_id.items[id]->process->begin < each->process->begin)
            each->parent = by_id.items[id];
    }
    ss_vec_release(&by_id);
    ss_names_release(&ids);
}

static const member *rank_above(const member *child)
{
    const member *above = child->parent;
    while (above && !above->is_rank)
        above = above->parent;
    return above;
}

static void make_rank(member *chosen)
{
    chosen->is_rank = true;
    for (member *above = chosen->parent; above; above = above->parent)
        above->has_rank_below = true;
}

/* Those that train; then those that only evaluate; then those that a launcher numbered and that died before their
 * first step; and where there is none of these, the first process. */
static void choose_ranks(family *members)
{
    bool any = false;
    for (int round = 0; round < 4; round++) {
        bool any_before = any;
        SS_VEC_EACH (member, each, members) {
            const ss_process *process = each->process;
            bool free_to_be = !each->has_rank_below && !rank_above(each);
            bool qualifies[] = {process->steps.count || ss_process_property(process, "rank"),
                                free_to_be && process->evaluations.count,
                                free_to_be && each->parent && ss_process_property(process, "local_rank"),
                                free_to_be && !any_before && !each->parent};
            if (!each->is_rank && !is_loader_worker(process) && qualifies[round]) {
                make_rank(each);
                any = true;
            }
        }
    }
}

static int stated_number(const ss_process *process, const char *key, const char *launch_key)
{
    return (int)(ss_capture_number(process, key, ss_capture_number(process, launch_key, 0)) % INT_MAX);
}

static void assign(member *each)
{
    ss_process *process = each->process;
    const member *rank = each->is_rank ? each : rank_above(each);
    process->role = each->is_rank ? SS_ROLE_RANK : SS_ROLE_AGENT;
    if (!each->is_rank && (rank || is_loader_worker(process)))
        process->role = SS_ROLE_WORKER;
    const ss_process *numbered = rank ? rank->process : process;
    process->rank = process->role == SS_ROLE_AGENT ? 0 : stated_number(numbered, "rank", "launch_rank");
    process->world_size = stated_number(numbered, "world_size", "launch_world_size");
}

static bool is_running(const ss_process *process)
{
    int64_t start = ss_capture_number(process, "process_start", -1);
    return start >= 0 && ss_is_this_host(process->host) && ss_process_start(process->pid) == start;
}

static bool was_killed_for_memory(ss_process *process)
{
    ss_buffer times = {0};
    const char *path = ss_arena_printf(&process->arena, "%s/../" SS_OOM_KILL_FILE, capture_of(process)->folder);
    char *end = NULL;
    bool killed = path && ss_file_read(path, 64, &times, NULL) == SS_OK &&
                  strtoll(ss_buffer_text(&times), &end, 10) <= process->begin &&
                  process->begin <= strtoll(end, NULL, 10);
    ss_buffer_release(&times);
    return killed;
}

/* Workers and launchers are ended by a signal in the ordinary course of things, and nothing of theirs is lost. */
static void judge_ending(ss_process *process)
{
    if (capture_of(process)->closed || process->role != SS_ROLE_RANK)
        return;
    bool running = is_running(process);
    ss_process_set_property(process, "ending", running ? "running" : "unclosed");
    if (!running && was_killed_for_memory(process))
        ss_process_set_property(process, SS_PROPERTY_OOM_KILLED, "yes");
    ss_process_add_flaw(process, running ? "the run is still going"
                                         : "the run was cut short: the process ended without closing its record");
    if (ss_process_property(process, SS_PROPERTY_SHARED_MAPS))
        ss_process_add_flaw(process, "about the last second is missing, since the file system has no shared maps");
}

static int compare_runs(const void *left, const void *right)
{
    return strcmp((*(member *const *)left)->run, (*(member *const *)right)->run);
}

/* A folder that was used twice holds two runs of one rank, one after the other. The nodes of one job overlap in time,
 * and have different ranks. */
static bool mark_superseded(family *members)
{
    SS_VEC(member *) order = {0};
    ss_map latest_begin = {0}; /* by rank */
    bool fits = true;
    SS_VEC_EACH (member, each, members)
        fits = fits && ss_vec_push(&order, each);
    ss_vec_sort(&order, compare_runs);
    for (int pass = 0; pass < 2 && fits; pass++) {
        for (size_t from = 0, to = 0; from < order.count && fits; from = to) {
            ss_time begin = INT64_MAX;
            ss_time end = 0;
            for (; to < order.count && strcmp(order.items[to]->run, order.items[from]->run) == 0; to++) {
                begin = SS_MIN(begin, order.items[to]->process->begin);
                end = SS_MAX(end, order.items[to]->process->end);
            }
            bool superseded = false;
            for (size_t i = from; i < to && fits; i++) {
                uint64_t *latest = ss_map_put(&latest_begin, (uint64_t)order.items[i]->process->rank);
                fits = latest != NULL;
                if (fits && order.items[i]->is_rank) {
                    *latest = SS_MAX(*latest, (uint64_t)begin);
                    superseded |= (ss_time)*latest > end;
                }
            }
            for (size_t i = from; i < to; i++)
                order.items[i]->superseded = superseded;
        }
    }
    ss_vec_release(&order);
    ss_map_release(&latest_begin);
    return fits;
}

static void drop_superseded(ss_trace *trace, const family *members)
{
    size_t kept = 0;
    size_t dropped_ranks = 0;
    const member *next = members->items;
    for (size_t i = 0; i < trace->processes.count; i++) {
        ss_process *process = trace->processes.items[i];
        const member *own = capture_of(process) ? next++ : NULL;
        if (own && own->superseded) {
            dropped_ranks += own->is_rank;
            ss_process_destroy(process);
        } else {
            trace->processes.items[kept++] = process;
        }
    }
    trace->processes.count = kept;
    if (dropped_ranks)
        ss_trace_add_remark(trace, NULL,
                            "this is the latest run in %s; to read an earlier one, give its processes' folders",
                            trace->path);
}

static const char *run_of(const member *each)
{
    while (each->parent)
        each = each->parent;
    return property_or(each->process, "run", property_or(each->process, "id", ""));
}

void ss_capture_assign_roles(ss_trace *trace)
{
    family members = {0};
    bool fits = true;
    for (size_t i = 0; i < trace->processes.count; i++)
        if (capture_of(trace->processes.items[i]))
            fits = fits && ss_vec_push(&members, (member){.process = trace->processes.items[i]});
    if (fits && members.count) {
        link_parents(&members);
        choose_ranks(&members);
        SS_VEC_EACH (member, each, &members) {
            assign(each);
            judge_ending(each->process);
            each->run = run_of(each);
        }
        if (mark_superseded(&members))
            drop_superseded(trace, &members);
    }
    ss_vec_release(&members);
    if (ss_trace_has(trace) & SS_HAS_SAMPLED_OPERATORS)
        ss_trace_add_remark(trace, NULL, "at level light, operators are those of a few sampled steps");
}
