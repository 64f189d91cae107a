/* memory.h - each device's memory by owner: at its peak, after each step, at a chosen moment, and when it ran out. */
#ifndef SS_ANALYZE_MEMORY_MEMORY_H
#define SS_ANALYZE_MEMORY_MEMORY_H

#include "analyze/memory/holdings.h"
#include "analyze/window.h"
#include "base/wrapping.h"
#include "model/scan.h"

typedef enum ss_moment_kind {
    SS_AT_PEAK,
    SS_AFTER_STEP, /* as the last optimizer step ends; without one, as the last step or batch does */
    SS_AT_CHOSEN,
    SS_AT_FAILURE, /* of the last request that failed */
    SS_AT_END,     /* the last recorded moment */
    SS_MOMENT_COUNT
} ss_moment_kind;

typedef struct ss_moment {
    bool exists;
    ss_time time;
    uint64_t changes; /* how many of the device's memory events lead up to it */
    int64_t step;     /* SS_UNKNOWN outside the steps */
    ss_stack stack;   /* of the request that made the peak or that failed */
    int64_t bytes;
    ss_by_owner owners; /* add up to `bytes` */
    /* Only after ss_memory_subscribe_holdings(): */
    ss_holdings holdings;
    ss_name phase, operator_name;
} ss_moment;

typedef struct ss_step_memory {
    size_t step;
    int64_t peak_bytes;
    ss_by_owner at_peak, after;
    ss_by_owner at_fullest_pass; /* when ss_bytes_of_passes() was highest */
} ss_step_memory;

typedef struct ss_device_memory {
    ss_process *process;
    ss_device device;
    ss_moment moments[SS_MOMENT_COUNT];
    /* When the peak fell in a gap: by how much it passed the highest moment on record, whose owners are given. These
     * bytes are counted as `other`. */
    int64_t unseen_bytes;
    SS_VEC(ss_step_memory) steps; /* those that are on record */
    int64_t failures, failed_bytes, reserved_at_failure;
    int64_t capacity, capacity_at_failure; /* for tensors, as last measured; 0 when it was not */
    int64_t newest_bytes;                  /* the largest block allocated since the latest release */
    bool knows_reserved, has_gaps;
    uint64_t changes; /* how many of its memory events lead up to the last moment of any device of the process */
} ss_device_memory;

/* Zeroed options give the figures by owner for the whole record. */
typedef struct ss_memory_options {
    ss_step_range steps;
    bool has_chosen_time;
    ss_time chosen_time; /* since the process's record began */
} ss_memory_options;

/* By rank, and then largest peak first. */
typedef SS_VEC(ss_device_memory) ss_memory;

/* Takes two scans. The first has no owners: it finds the moments, and adds the process's devices to *out. Sort that
 * after the last process. The second has the owners, and adds the totals by owner. */
void ss_memory_subscribe(ss_event_scan *scan, const ss_trace *trace, const ss_memory_options *options, ss_memory *out);
void ss_memory_sort(ss_memory *memory);
/* Adds the moments' holdings, in the second scan. */
void ss_memory_subscribe_holdings(ss_event_scan *scan, ss_memory *memory);
/* The devices of one rank in a sorted list, as a part of that list. */
ss_memory ss_memory_of_rank(const ss_memory *memory, int rank);
void ss_memory_release(ss_memory *memory);

/* What grows with the batch, inputs apart. An update's temporaries do not, and it has no activations beside them. */
static inline int64_t ss_bytes_of_passes(const ss_by_owner *owners)
{
    int64_t activations = owners->bytes[SS_OWNER_ACTIVATION];
    return ss_wrapping_add(activations,
                           SS_MIN(owners->bytes[SS_OWNER_TEMPORARY], ss_wrapping_add(activations, activations)));
}

/* How long after the start of the process's record. */
static inline ss_time ss_moment_offset(const ss_process *process, const ss_moment *moment)
{
    return moment->time > process->begin ? ss_wrapping_less(moment->time, process->begin) : 0;
}

#endif
