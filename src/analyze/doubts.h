/* doubts.h - why a record in which nothing is wrong may still not show that all is well. */
#ifndef SS_ANALYZE_DOUBTS_H
#define SS_ANALYZE_DOUBTS_H

#include "model/trace.h"

/* What a doubt leaves open. Stored in digests. */
enum {
    SS_DOUBT_LEAKS = 1,
    SS_DOUBT_PEAK = 2, /* it may have been higher */
    SS_DOUBT_STEP = 4,
    SS_DOUBT_DEVICE = 8, /* an accelerator's memory is not on record, so the host's peak is not the one that counts */
    SS_DOUBT_MEMORY = SS_DOUBT_LEAKS | SS_DOUBT_PEAK,
    SS_DOUBT_RUN = SS_DOUBT_MEMORY | SS_DOUBT_STEP,
    SS_DOUBT_ANY = SS_DOUBT_RUN | SS_DOUBT_DEVICE
};

typedef struct ss_doubt {
    int rank; /* or SS_ALL_RANKS */
    unsigned about;
    const char *reason; /* a clause */
} ss_doubt;

/* A zeroed list is valid. Running out of memory is sticky. */
typedef struct ss_doubts {
    SS_VEC(ss_doubt) list;
    ss_arena arena;
    bool out_of_memory;
} ss_doubts;

void ss_doubts_add(ss_doubts *doubts, int rank, unsigned about, const char *format, ...) SS_PRINTF(4);
void ss_doubts_copy(ss_doubts *to, const ss_doubts *from);
/* Adds what the processes lack: parts of their records, and memory that was not measured. Reading events can find more
 * damage, so call it after the analysis. */
void ss_doubt_processes(ss_doubts *doubts, const ss_trace *trace);
/* Adds the job's ranks that have no record. */
void ss_doubt_missing_ranks(ss_doubts *doubts, const ss_trace *trace);
/* The first doubt about any of these, with its rank if the job has several; NULL when there is none. */
const char *ss_doubts_explain(ss_doubts *doubts, const ss_trace *trace, unsigned about);
void ss_doubts_release(ss_doubts *doubts);

#endif
