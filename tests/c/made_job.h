/* made_job.h - a synchronous job written by hand: each step is a fetch, forward, backward, one all-reduce that ends
 * when the last rank has come, and an update. */
#ifndef SS_TESTS_MADE_JOB_H
#define SS_TESTS_MADE_JOB_H

#include "base/hash.h"
#include "made_trace.h"

#define MADE_MS INT64_C(1000000)

typedef struct made_job {
    int ranks, steps;
    int late_rank; /* or SS_UNKNOWN */
    ss_phase late_phase;
    ss_time lateness;
    bool late_for_want_of_a_core;
    int late_every;     /* so many steps; 0 for each */
    ss_time jitter;     /* the most that any rank's forward takes longer by chance */
    ss_time clock_skew; /* rank r's clock is ahead by r times this */
} made_job;

static inline ss_step made_job_work(const made_job *job, int rank, int index)
{
    ss_step step = {.phases = {MADE_MS, 3 * MADE_MS, 5 * MADE_MS, MADE_MS}, .samples = 32, .input_bytes = 4096};
    step.phases[SS_PHASE_FORWARD] +=
        (ss_time)(ss_hash_pair(ss_hash_pair(rank, index), 0) % (uint64_t)(job->jitter + 1));
    if (rank == job->late_rank && (!job->late_every || (index + 1) % job->late_every == 0)) {
        step.phases[job->late_phase] += job->lateness;
        step.delay = job->late_for_want_of_a_core ? job->lateness : 0;
    }
    return step;
}

static inline ss_time made_job_arrival(const ss_step *step)
{
    return step->phases[SS_PHASE_DATA] + step->phases[SS_PHASE_FORWARD] + step->phases[SS_PHASE_BACKWARD];
}

/* For each step, when its last rank comes. The caller frees it. */
static inline ss_time *made_job_pace(const made_job *job)
{
    ss_time *pace = calloc((size_t)job->steps, sizeof *pace);
    CHECK(pace);
    for (int index = 0; index < job->steps; index++) {
        for (int rank = 0; rank < job->ranks; rank++) {
            ss_step step = made_job_work(job, rank, index);
            pace[index] = SS_MAX(pace[index], made_job_arrival(&step));
        }
    }
    return pace;
}

static inline ss_process *made_job_rank(ss_trace *trace, const made_job *job, const ss_time *pace, int rank)
{
    ss_process *process = made_process(trace, rank, SS_HAS_OPERATORS | SS_HAS_PHASES | SS_HAS_DELAYS);
    process->world_size = job->ranks;
    ss_process_set_property(process, "steps_from", "optimizer");
    ss_time now = 1000 * MADE_MS + rank * job->clock_skew;
    for (int index = 0; index < job->steps; index++) {
        ss_step step = made_job_work(job, rank, index);
        ss_time reduced = now + pace[index] + MADE_MS;
        made_range(process, 1, SS_CATEGORY_COLLECTIVE, "gloo:all_reduce", now + made_job_arrival(&step), reduced);
        step.phases[SS_PHASE_COMMUNICATION] = reduced - now - made_job_arrival(&step);
        step.begin = now;
        step.end = now = reduced + step.phases[SS_PHASE_OPTIMIZER];
        step.duration = step.end - step.begin;
        CHECK(ss_vec_push(&process->steps, step));
    }
    return process;
}

#endif
