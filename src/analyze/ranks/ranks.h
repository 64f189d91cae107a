/* ranks.h - the ranks of a job side by side: who waits, who is late, and who never came. docs/reference/ranks.md has
 * the rules.
 */
#ifndef SS_ANALYZE_RANKS_H
#define SS_ANALYZE_RANKS_H

#include "analyze/ranks/digest.h"

typedef struct ss_lateness {
    bool straggles, is_often_late;
    ss_time time;                   /* per step, beyond the typical rank; 0 when it is no slower */
    ss_time own_doing;              /* the part of that which others waited for, and no want of a core caused */
    double last_share;              /* of the compared steps or collectives in which it was late */
    ss_time phases[SS_PHASE_COUNT]; /* per step, beyond the typical rank */
    int phase;                      /* the one that makes it late, or SS_UNKNOWN */
    double input_ratio;             /* its batches' bytes over the typical rank's; 0 when not known */
} ss_lateness;

typedef struct ss_rank {
    ss_digest digest;
    ss_time working, waiting; /* per step, or SS_UNKNOWN. The rest of a step moves data between ranks */
    int64_t matched, came_last;
    ss_time clock_offset, clock_spread; /* its clock less the reference's; the spread is SS_UNKNOWN without one */
    ss_lateness lateness;
    bool holds_up; /* it is the reason for the job's halt */
} ss_rank;

typedef enum ss_halt_kind {
    SS_HALT_NONE,
    SS_HALT_NEVER_ENTERED,
    SS_HALT_STOPPED_INSIDE,
    SS_HALT_DIED_AFTER,
    SS_HALT_MISMATCH,   /* the ranks are in different collectives */
    SS_HALT_UNEXPLAINED /* every rank on record has entered */
} ss_halt_kind;

typedef struct ss_halt {
    ss_halt_kind kind;
    const ss_rank *waiter; /* the one that waited longest, and where */
    const ss_group_progress *collective;
} ss_halt;

typedef struct ss_rank_span {
    int first, last;
} ss_rank_span;

typedef SS_VEC(ss_rank_span) ss_rank_spans;

typedef struct ss_ranks {
    SS_VEC(ss_rank) list; /* in order */
    int world_size;
    ss_rank_spans missing;
    const ss_rank *reference; /* of the clocks; NULL when no collective was matched */
    ss_rank *straggler;       /* the latest one, or NULL */
    const char *undecided;    /* why there can be no verdict on stragglers, as a clause; or NULL */
    ss_halt halt;
} ss_ranks;

/* Makes a digest of each rank. Release *out whatever the status; it borrows from the timings' trace. */
ss_status ss_ranks_list(const ss_timings *timings, ss_ranks *out, ss_error *err);
/* Fills in the rest. Call it after any scan that completes the digests. */
ss_status ss_ranks_compare(ss_ranks *ranks, ss_error *err);
void ss_ranks_release(ss_ranks *ranks);

/* For the files of this folder, in the order of their use. False when memory runs out. */
bool ss_match_sampled_collectives(ss_ranks *ranks);
bool ss_compare_steps(ss_ranks *ranks);
void ss_explain_halt(ss_ranks *ranks);
/* Ranks must come in order. */
bool ss_rank_spans_add(ss_rank_spans *spans, int first, int last);

#endif
