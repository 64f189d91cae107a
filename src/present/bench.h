/* bench.h - a workload's figures, from its capture and from the facts that its training loop stated there. */
#ifndef SS_PRESENT_BENCH_H
#define SS_PRESENT_BENCH_H

#include "base/file.h"
#include "present/present.h"

typedef struct ss_bench {
    const char *workload, *capture; /* set by the caller */
    ss_paths profiles;              /* likewise */
    const ss_summary *summary;      /* of the measured steps */
    const char *device;             /* its kind; borrowed from the trace */
    int64_t world_size, batch_size, parameters;
    int64_t first_step; /* the job's number for the capture's step 0; not 0 after a resume */
    int64_t warmup, steps;
    double loss, samples_per_second;
    ss_time batch_time, data_time;
} ss_bench;

/* Release *summary whatever the status. */
ss_status ss_bench_measure(ss_trace *trace, ss_summary *summary, ss_bench *out, ss_error *err);
void ss_write_bench(ss_json *json, const ss_bench *bench);
void ss_print_bench(FILE *out, const ss_bench *bench);

#endif
