/* Decides which of the runs in a folder make up one job. Each node or rank may have its own command. The folder may
 * also have been used before, or be in use by another job.
 *
 * Runs of one job have different ranks, the same world size, and the same id and port from their launcher. Runs that
 * overlap in time are joined first. Consecutive runs are joined next, since a short rank may end before the next
 * begins. */
#include "capture/statements.h"
#include "read/capture/family.h"

enum {
    OPEN_JOBS = 32,    /* how many of the latest a run is compared with */
    START_UP_S = 60,   /* from the end of one rank to the start of the next, when they run in turn */
    CLOCK_ERROR_S = 30 /* between two hosts */
};

/* A run, which grows into a job as others join it. */
typedef struct group {
    struct group *joined;
    const ss_process *sample; /* its latest rank; if it is idle, a process that a launcher numbered, or NULL */
    const char *host;         /* NULL when there is nothing of it to keep */
    ss_time begin, end;
    ss_time turn; /* the job with the highest is the latest */
    ss_map ranks;
    int world_size; /* 0 when unknown */
    bool has_ranks; /* otherwise it is idle: a launcher, a helper, or a rank that has not come to its first step */
    bool is_named;  /* by `stepscope run` */
    bool has_members, has_process_group;
    bool out_of_memory;
} group;

typedef SS_VEC(group *) group_list;

static void widen(group *self, ss_time begin, ss_time end)
{
    self->begin = self->begin ? SS_MIN(self->begin, begin) : begin;
    self->end = SS_MAX(self->end, SS_MAX(begin, end));
}

static void take_rank(group *self, const ss_member *each)
{
    const ss_process *process = each->process;
    bool is_numbered = ss_process_property(process, "rank") || ss_process_property(process, "launch_rank");
    if (each->is_rank && !self->has_ranks)
        ss_map_clear(&self->ranks);
    self->has_ranks |= each->is_rank;
    self->has_process_group |= ss_process_property(process, "rank") && process->end > process->begin;
    self->sample = process;
    self->world_size = is_numbered ? ss_stated_world_size(process) : 1;
    self->out_of_memory |= !ss_map_put(&self->ranks, (uint64_t)ss_stated_rank(process));
}

static void add_member(group *self, const ss_member *each)
{
    const ss_process *process = each->process;
    self->has_members = true;
    if (each->left_out)
        return;
    self->host = process->host;
    self->is_named |= ss_process_property(process, "run") != NULL;
    widen(self, process->begin, each->liveness == SS_PROCESS_ALIVE ? INT64_MAX : process->end);
    bool may_be_rank = !self->has_ranks && !each->parent && ss_stated_world_size(process) > 1;
    if (each->is_rank || may_be_rank)
        take_rank(self, each);
}

static void add_run_file(group *self, const ss_run_file *file, bool counts_empty_runs)
{
    if (!self->has_members && counts_empty_runs)
        self->host = file->host;
    self->is_named = true;
    widen(self, file->begin, file->liveness == SS_PROCESS_ALIVE ? INT64_MAX : file->end);
}

static bool contradict(const ss_process *a, const ss_process *b, const char *key)
{
    return ss_process_property(a, key) && ss_process_property(b, key) && !ss_properties_agree(a, b, key);
}

/* One torchrun job with its own id can span several Slurm jobs, so then Slurm's id does not count. */
static bool have_different_marks(const ss_process *a, const ss_process *b)
{
    bool has_id =
        ss_process_property(a, SS_PROPERTY_LAUNCH_ID) && !ss_process_property_is(a, SS_PROPERTY_LAUNCH_ID, "none");
    return contradict(a, b, SS_PROPERTY_LAUNCH_ID) || contradict(a, b, SS_PROPERTY_MASTER_PORT) ||
           (!has_id && contradict(a, b, SS_PROPERTY_SLURM_JOB));
}

static bool complete_each_other(const group *job, const group *run)
{
    if (!job->sample || !run->sample || have_different_marks(job->sample, run->sample) ||
        (job->world_size && run->world_size && job->world_size != run->world_size))
        return false;
    size_t position = 0;
    for (const ss_map_entry *rank; (rank = ss_map_next(&run->ranks, &position));)
        if (ss_map_get(&job->ranks, rank->key))
            return false;
    return true;
}

/* Whether an idle run may belong to the job; nothing in it says so directly. Without `stepscope run` it counts as a
 * helper, such as one of Ray's. With `stepscope run` it counts as a node, if the job has room for another. */
static bool may_serve(const group *idle, const group *job)
{
    if (idle->has_ranks)
        return false;
    bool lacks_ranks = job->ranks.count < (size_t)job->world_size;
    return !idle->is_named || (job->world_size > 1 && (lacks_ranks || strcmp(idle->host, job->host) != 0));
}

static bool run_together(const group *job, const group *run)
{
    return run->begin <= job->end && (complete_each_other(job, run) || may_serve(run, job) || may_serve(job, run));
}

/* Whether `run` continues the job after a gap. The members of a process group must overlap in time, but other ranks may
 * run one after another. */
static bool follow_on(const group *job, const group *run)
{
    int64_t slack_s =
        (strcmp(job->host, run->host) == 0 ? 0 : CLOCK_ERROR_S) + (job->has_process_group ? 0 : START_UP_S);
    bool has_times = job->end > job->begin; /* a digest of version 1 has none */
    return complete_each_other(job, run) && job->sample->attempt == run->sample->attempt &&
           !(has_times && run->begin - slack_s * 1000000000 > job->end);
}

static void join(group *job, group *run)
{
    bool adds_ranks = complete_each_other(job, run);
    if (!adds_ranks && (run->has_ranks || !job->sample)) {
        ss_map_clear(&job->ranks);
        job->world_size = 0;
        adds_ranks = true;
    }
    if (run->has_ranks && !job->has_ranks)
        job->turn = run->turn;
    if (adds_ranks && (run->has_ranks || !job->has_ranks)) {
        job->sample = run->sample;
        job->host = run->host;
    }
    run->joined = job;
    widen(job, run->begin, run->end);
    job->has_ranks |= run->has_ranks;
    job->is_named |= run->is_named;
    job->has_process_group |= run->has_process_group;
    job->world_size = adds_ranks ? SS_MAX(job->world_size, run->world_size) : job->world_size;
    size_t position = 0;
    for (const ss_map_entry *rank; adds_ranks && (rank = ss_map_next(&run->ranks, &position));)
        job->out_of_memory |= !ss_map_put(&job->ranks, rank->key);
}

/* These two remove from the list each run that has joined another. */
static void join_overlapping(group_list *list)
{
    size_t jobs = 0;
    for (size_t i = 0; i < list->count; i++) {
        group *run = list->items[i];
        size_t at = jobs > OPEN_JOBS ? jobs - OPEN_JOBS : 0;
        while (at < jobs && !run_together(list->items[at], run))
            at++;
        if (at == jobs)
            list->items[jobs++] = run;
        else
            join(list->items[at], run);
    }
    list->count = jobs;
}

static void join_neighbours(group_list *list)
{
    size_t jobs = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (!jobs || !follow_on(list->items[jobs - 1], list->items[i]))
            list->items[jobs++] = list->items[i];
        else
            join(list->items[jobs - 1], list->items[i]);
    }
    list->count = jobs;
}

static int earliest_first(const void *left, const void *right)
{
    const group *a = *(group *const *)left;
    const group *b = *(group *const *)right;
    return a->begin != b->begin ? SS_COMPARE(a->begin, b->begin) : SS_COMPARE(a, b);
}

static const group *job_of(const group *run)
{
    while (run->joined)
        run = run->joined;
    return run;
}

static void form_jobs(ss_family *family, bool counts_empty_runs, group *by_run, size_t count, group_list *jobs)
{
    SS_VEC_EACH (const ss_member, each, &family->members)
        add_member(&by_run[each->run], each);
    for (ss_name run = 0; run < count; run++) {
        if (ss_run_file_of(family, run))
            add_run_file(&by_run[run], ss_run_file_of(family, run), counts_empty_runs);
        by_run[run].turn = by_run[run].begin;
        family->out_of_memory |= by_run[run].host && !ss_vec_push(jobs, &by_run[run]);
    }
    ss_vec_sort(jobs, earliest_first);
    join_overlapping(jobs);
    join_neighbours(jobs);
}

ss_name ss_leave_out_other_jobs(ss_family *family, ss_name wanted, bool counts_empty_runs)
{
    size_t count = family->runs.entries.count + 1;
    group *by_run = calloc(count, sizeof *by_run);
    group_list jobs = {0};
    family->out_of_memory |= !by_run;
    if (by_run)
        form_jobs(family, counts_empty_runs, by_run, count, &jobs);
    const group *job = NULL;
    for (size_t i = 0; i < jobs.count; i++)
        if (!job || jobs.items[i]->turn >= job->turn)
            job = jobs.items[i];
    if (job && wanted && (by_run[wanted].host || !by_run[wanted].has_members))
        job = job_of(&by_run[wanted]);
    ss_name chosen = job ? (ss_name)(job - by_run) : 0;
    SS_VEC_EACH (ss_member, each, &family->members)
        if (job && job_of(&by_run[each->run]) != job && each->left_out != SS_DUPLICATE &&
            (!each->left_out || by_run[each->run].host))
            each->left_out = SS_OTHER_RUN;
    for (size_t i = 0; by_run && i < count; i++) {
        family->out_of_memory |= by_run[i].out_of_memory;
        ss_map_release(&by_run[i].ranks);
    }
    free(by_run);
    ss_vec_release(&jobs);
    return chosen;
}
