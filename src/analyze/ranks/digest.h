/* digest.h - all that comparing ranks needs to know of one, in a size that does not grow with the run.
 *
 * Means and counts cover the whole run. Single steps and collectives are a sample, chosen by a hash of their number, so
 * that every rank keeps the same ones with no coordination. */
#ifndef SS_ANALYZE_RANKS_DIGEST_H
#define SS_ANALYZE_RANKS_DIGEST_H

#include "analyze/doubts.h"
#include "analyze/memory/peak.h"
#include "analyze/time/timing.h"
#include "base/buffer.h"
#include "model/finding.h"
#include "model/scan.h"
#include "model/stack.h"

enum { SS_MOST_SAMPLES = 1024 };

typedef struct ss_sampled_step {
    int64_t index;
    ss_time phases[SS_PHASE_COUNT];
    ss_time delay;
    int64_t input_bytes;
} ss_sampled_step;

typedef struct ss_sampled_collective {
    int64_t key; /* the same on every rank that took part */
    ss_time end, duration;
} ss_sampled_collective;

typedef SS_VEC(ss_sampled_collective) ss_sampled_collectives;

/* How far a rank got in one process group. */
typedef struct ss_group_progress {
    const char *group; /* "" when collectives do not name theirs */
    int64_t entered;
    const char *name; /* of the oldest unfinished collective, or else of the last one; likewise the rest */
    int64_t number;
    ss_time duration;
    int64_t unfinished;
} ss_group_progress;

typedef enum ss_rank_ending { SS_RANK_IMPORTED, SS_RANK_ENDED, SS_RANK_KILLED, SS_RANK_RUNNING } ss_rank_ending;

typedef struct ss_digest {
    ss_timing timing;
    SS_VEC(ss_sampled_step) steps;      /* steady ones, in order */
    ss_sampled_collectives collectives; /* by key */
    int64_t collective_count;
    int64_t on_device; /* the collectives are kernels, whose waits the host's phases do not show */

    int64_t ending;         /* an ss_rank_ending */
    int64_t knows_progress; /* `groups` reaches to the end of the run */
    SS_VEC(ss_group_progress) groups;
    ss_time last_seen;
    const char *last_activity; /* "in backward, after aten::mm"; NULL when not known */
    ss_source_line last_line;

    /* These are filled in only on request, and in a digest that was stored. */
    ss_source_line phase_lines[SS_PHASE_COUNT];
    ss_peak peak;
    SS_VEC(const char *) unknowns;
    ss_doubts doubts;
    ss_findings findings; /* which also owns all the text above */
} ss_digest;

/* Decodes a stored digest, or reduces the rank's step log. Release *out whatever the status. */
ss_status ss_digest_of(const ss_timing *timing, ss_digest *out, ss_error *err);
/* The first adds the collectives and the last activity, and the second the costliest line of each phase. Neither
 * changes a digest that was stored. */
void ss_digest_subscribe(ss_event_scan *scan, ss_digest *digest);
void ss_digest_subscribe_phase_lines(ss_event_scan *scan, ss_digest *digest);
void ss_digest_release(ss_digest *digest);

/* Changes nothing in the digest. Failure shows in out->failed. */
void ss_digest_to_bytes(ss_digest *digest, ss_buffer *out);

/* For the files of this folder. */
ss_status ss_digest_from_bytes(ss_process *process, ss_digest *out, ss_error *err);
ss_source_line ss_digest_line(ss_digest *digest, ss_stack stack);
ss_rank_ending ss_rank_ending_of(const ss_process *process);

static inline int ss_digest_rank(const ss_digest *digest)
{
    return digest->timing.process->rank;
}

static inline ss_time ss_sampled_duration(const ss_sampled_step *step)
{
    ss_time duration = 0;
    for (int phase = 0; phase < SS_PHASE_COUNT; phase++)
        duration += step->phases[phase];
    return duration;
}

/* Part of the stored format, unlike base/hash.h. */
static inline uint64_t ss_sample_hash(uint64_t value)
{
    value = (value + 1) * 0x9e3779b97f4a7c15U;
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93U;
    return value ^ value >> 32;
}

/* Each level keeps half of what the level below it keeps. */
static inline bool ss_is_sampled(uint64_t hash, unsigned level)
{
    return (hash & ((UINT64_C(1) << level) - 1)) == 0;
}

#endif
