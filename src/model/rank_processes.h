/* rank_processes.h - the processes of one rank, found without looking at the others. The trace must be sorted. */
#ifndef SS_MODEL_RANK_PROCESSES_H
#define SS_MODEL_RANK_PROCESSES_H

#include "model/trace.h"

/* A stretch of the trace's processes. */
typedef struct ss_processes {
    ss_process *const *items;
    size_t count;
} ss_processes;

/* The rank's own processes, or its workers, by when they began. */
ss_processes ss_rank_processes(const ss_trace *trace, int rank, ss_role role);
/* How many of those began at or before `time`. */
size_t ss_processes_begun_by(ss_processes processes, ss_time time);

#endif
