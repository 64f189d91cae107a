/* simulate_ranks FOLDER RANKS STEPS LATE_RANK: one digest for each node of eight ranks, for benchmarks/ranks.py. */
#include "export/output.h"
#include "made_job.h"
#include "present/present.h"

#include <limits.h>

enum { RANKS_PER_NODE = 8 };

int main(int argc, char **argv)
{
    CHECK_EQUAL(argc, 5);
    made_job job = {.ranks = (int)strtol(argv[2], NULL, 10),
                    .steps = (int)strtol(argv[3], NULL, 10),
                    .late_rank = (int)strtol(argv[4], NULL, 10),
                    .late_phase = SS_PHASE_BACKWARD,
                    .lateness = 4 * MADE_MS,
                    .jitter = 2 * MADE_MS,
                    .clock_skew = MADE_MS};
    ss_time *pace = made_job_pace(&job);
    for (int first = 0; first < job.ranks; first += RANKS_PER_NODE) {
        ss_trace *node = ss_trace_create("node");
        CHECK(node);
        for (int rank = first; rank < SS_MIN(first + RANKS_PER_NODE, job.ranks); rank++)
            made_job_rank(node, &job, pace, rank);
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/node%d.digest", argv[1], first / RANKS_PER_NODE);
        ss_output file;
        CHECK_EQUAL(ss_output_open(&file, path, NULL), SS_OK);
        CHECK_EQUAL(ss_output_close(&file, ss_put_digest(&file.pending, node, NULL), NULL), SS_OK);
        ss_trace_destroy(node);
    }
    free(pace);
    return 0;
}
