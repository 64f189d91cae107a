#include "read/open.h"

#include "base/file.h"
#include "base/units.h"
#include "model/cycles.h"
#include "read/device_trace.h"
#include "read/jobs.h"

#include <sched.h>
#include <stdatomic.h>

enum { MAX_THREADS = 32, SORT_MEMORY = 384 << 20, MIN_BUDGET = 2 << 20, SPILLING_BUDGET = 48 << 20 };

typedef struct opening {
    ss_jobs jobs;
    atomic_size_t next_job;
    ss_progress progress;
} opening;

static ss_status run_job(ss_job *job, ss_error *err)
{
    ss_load *load = &job->load;
    load->trace = ss_trace_create(load->path);
    if (!load->trace)
        return ss_fail_nomem(err);
    if (job->reader)
        return job->reader->read(load, err);
    SS_TRY(ss_input_open(load->path, load->progress, &load->input, err));
    ss_status status = ss_load_file(load, &job->reader, err);
    ss_input_close(load->input);
    return status;
}

static void *run_jobs(void *context)
{
    opening *self = context;
    for (size_t next; (next = atomic_fetch_add(&self->next_job, 1)) < self->jobs.count;) {
        ss_job *job = &self->jobs.items[next];
        job->status = run_job(job, &job->error);
    }
    return NULL;
}

static size_t core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

/* All the ranks' records together get one allowance of memory. */
static size_t budget_of(const ss_job *job, size_t job_count)
{
    enum { SURE_TO_SPILL = 8 }; /* times the budget */
    const char *setting = getenv("STEPSCOPE_SORT_MEMORY");
    int64_t chosen;
    if (setting && ss_parse_bytes(setting, &chosen))
        return (size_t)chosen / job_count;
    size_t share = SS_MAX(SORT_MEMORY / job_count, (size_t)MIN_BUDGET);
    /* A file that goes to disk anyway gains nothing by filling its share first. */
    return (uint64_t)job->bytes / SURE_TO_SPILL > share ? SS_MIN(share, (size_t)SPILLING_BUDGET) : share;
}

static void run_in_parallel(opening *self)
{
    SS_VEC_EACH (ss_job, job, &self->jobs) {
        job->load.progress = &self->progress;
        job->load.budget = budget_of(job, self->jobs.count);
        self->progress.total += job->bytes;
    }
    pthread_t threads[MAX_THREADS];
    size_t cores = core_count();
    size_t wanted = SS_MIN(SS_MIN(self->jobs.count, cores), (size_t)MAX_THREADS);
    size_t started = 0;
    while (started + 1 < wanted && pthread_create(&threads[started], NULL, run_jobs, self) == 0)
        started++;
    run_jobs(self);
    while (started)
        pthread_join(threads[--started], NULL);
}

/* A path must yield something. Within a folder, one bad file does not cost the user the others. */
static ss_status check_operand(const ss_jobs *jobs, size_t operand, const char *path, ss_error *err)
{
    const ss_job *failed = NULL;
    bool any_read = false;
    SS_VEC_EACH (const ss_job, job, jobs) {
        if (job->operand != operand)
            continue;
        any_read |= job->status == SS_OK;
        if (job->status == SS_ERR_NOMEM)
            return ss_fail(err, job->status, "%s: %s", job->load.path, job->error.message);
        if (!failed && job->status != SS_OK && (!job->name || !job->load.unrelated))
            failed = job;
    }
    if (any_read)
        return SS_OK;
    if (failed)
        return ss_fail(err, failed->status, "%s: %s", failed->load.path, failed->error.message);
    return ss_fail(err, SS_ERR_FORMAT, "%s: the folder holds no capture and no trace that stepscope can read", path);
}

static const char *job_name(const ss_job *job)
{
    return job->name ? job->name : job->load.path;
}

static ss_status take_results(ss_trace *trace, ss_job *job, bool alone, ss_error *err)
{
    ss_trace *part = job->load.trace;
    if (!*trace->format)
        trace->format = job->reader->format;
    for (size_t i = 0; i < part->remarks.count; i++)
        SS_TRY(ss_trace_add_remark(trace, err, "%s%s%s", alone ? "" : job_name(job), alone ? "" : ": ",
                                   part->remarks.items[i]));
    for (size_t i = 0; i < part->processes.count; i++) {
        ss_process *process = part->processes.items[i];
        part->processes.items[i] = NULL;
        SS_TRY(ss_trace_adopt(trace, process, err));
    }
    return SS_OK;
}

/* An empty file with a trace's name is a rank that died as it began to write. */
static bool was_meant_as_trace(const ss_job *job)
{
    return !job->load.unrelated || (!job->bytes && strstr(ss_path_base(job->load.path), ".json"));
}

static ss_status report_unread(ss_trace *trace, const ss_jobs *jobs, ss_error *err)
{
    const ss_job *first_unrelated = NULL;
    size_t unrelated = 0;
    SS_VEC_EACH (const ss_job, job, jobs) {
        if (job->status == SS_OK)
            continue;
        if (was_meant_as_trace(job) && trace->processes.count)
            ss_process_add_flaw(trace->processes.items[0], "%s was left out: %s", job_name(job), job->error.message);
        else if (!unrelated++)
            first_unrelated = job;
    }
    if (unrelated > 1)
        return ss_trace_add_remark(trace, err, "passed over %zu files that are not traces, such as %s", unrelated,
                                   job_name(first_unrelated));
    if (unrelated)
        return ss_trace_add_remark(trace, err, "passed over %s: %s", job_name(first_unrelated),
                                   first_unrelated->error.message);
    return SS_OK;
}

static void finish_readers(ss_trace *trace, const ss_jobs *jobs)
{
    for (const ss_reader *const *reader = ss_readers; *reader; reader++) {
        bool used = false;
        SS_VEC_EACH (const ss_job, job, jobs)
            used |= job->reader == *reader && job->status == SS_OK;
        if (used && (*reader)->finish)
            (*reader)->finish(trace);
    }
}

static ss_status read_paths(opening *self, const char *const *paths, size_t path_count, ss_trace *trace, ss_error *err)
{
    for (size_t i = 0; i < path_count; i++) {
        ss_status status = ss_jobs_find(paths[i], i, trace, &self->jobs, err);
        if (status != SS_OK)
            return ss_error_prefix(err, status, "%s: ", paths[i]);
    }
    run_in_parallel(self);
    for (size_t i = 0; i < path_count; i++)
        SS_TRY(check_operand(&self->jobs, i, paths[i], err));
    SS_TRY(ss_jobs_number_ranks(&self->jobs, trace, err));
    SS_VEC_EACH (ss_job, job, &self->jobs)
        if (job->status == SS_OK)
            SS_TRY(take_results(trace, job, self->jobs.count == 1, err));
    finish_readers(trace, &self->jobs);
    ss_device_traces_join_recorded(trace);
    ss_trace_sort(trace);
    SS_TRY(ss_cycles_link(trace, err));
    return report_unread(trace, &self->jobs, err);
}

ss_status ss_trace_open(const char *const *paths, size_t path_count, const ss_open_options *options, ss_trace **out,
                        ss_error *err)
{
    static const ss_open_options defaults = {0};
    *out = NULL;
    ss_trace *trace = ss_trace_create(paths[0]);
    if (!trace)
        return ss_fail_nomem(err);
    opening self = {.progress = {.options = options ? options : &defaults, .lock = PTHREAD_MUTEX_INITIALIZER}};
    ss_status status = read_paths(&self, paths, path_count, trace, err);
    SS_VEC_EACH (ss_job, job, &self.jobs)
        ss_trace_destroy(job->load.trace);
    ss_vec_release(&self.jobs);
    if (status == SS_OK)
        *out = trace;
    else
        ss_trace_destroy(trace);
    return status;
}
