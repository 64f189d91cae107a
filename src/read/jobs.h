/* jobs.h - the files and folders that make up one trace: finding them, and numbering the ranks that they leave out. */
#ifndef SS_READ_JOBS_H
#define SS_READ_JOBS_H

#include "read/reader.h"

typedef struct ss_job {
    ss_load load;
    const ss_reader *reader; /* for a file, NULL until it is opened */
    size_t operand;          /* which of the user's paths led here */
    const char *name;        /* its path from that one on; NULL when the user named it */
    uint64_t bytes;
    ss_status status;
    const char *error; /* the message, when it failed; it lasts as long as load.trace */
} ss_job;

typedef SS_VEC(ss_job) ss_jobs;

/* Appends a job for the path, or for each file and claimed folder below it. Paths and remarks go into `trace`. */
ss_status ss_jobs_find(const char *path, size_t operand, ss_trace *trace, ss_jobs *jobs, ss_error *err);
/* Gives a rank to every process whose rank is SS_UNKNOWN. Says so in `trace` where it had to guess. */
ss_status ss_jobs_number_ranks(const ss_jobs *jobs, ss_trace *trace, ss_error *err);

#endif
