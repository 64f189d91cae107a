/* figures.h - what the devices did, why they stood idle, and which host code is behind it.
 *
 * "Work" is a kernel, a copy or a fill; waits and labels on a stream are not. docs/reference/kernels.md defines each
 * figure. */
#ifndef SS_ANALYZE_KERNELS_FIGURES_H
#define SS_ANALYZE_KERNELS_FIGURES_H

#include "analyze/kernels/table.h"
#include "analyze/kernels/thresholds.h"

enum { SS_WORK_COMPUTE = 1, SS_WORK_COMM = 2, SS_WORK_COPY = 4, SS_WORK_ANY = 7 };

/* The time from the first start to the last end, by the set of SS_WORK_ kinds that were running. Set 0 is idle. */
typedef struct ss_breakdown {
    ss_time in[SS_WORK_ANY + 1];
    /* Copies on an NPU. Ascend's own tools count them as free time, so they are not in the sets. */
    ss_time copies_apart;
} ss_breakdown;

/* The time when one of the kinds in `any` ran and none of those in `none`. */
ss_time ss_breakdown_time(const ss_breakdown *breakdown, unsigned any, unsigned none);

static inline ss_time ss_breakdown_span(const ss_breakdown *breakdown)
{
    return breakdown->in[0] + ss_breakdown_time(breakdown, SS_WORK_ANY, 0);
}

typedef struct ss_step_breakdown {
    int64_t step;
    ss_breakdown breakdown; /* of the work that the step launched */
} ss_step_breakdown;

/* Why none of a rank's streams had work. */
typedef enum ss_idle_cause {
    SS_IDLE_LAUNCH,  /* the host launches work more slowly than the device finishes it */
    SS_IDLE_SYNC,    /* the host would have been ahead, had it not waited for the device */
    SS_IDLE_DATA,    /* the host was fetching a batch */
    SS_IDLE_HOST,    /* a long stretch of other host work */
    SS_IDLE_QUEUED,  /* the next work had been launched already */
    SS_IDLE_UNKNOWN, /* the next work has no launch call in the trace */
    SS_IDLE_CAUSE_COUNT
} ss_idle_cause;

enum { SS_FULL_QUEUE = 1024 }; /* where CUDA starts to block launch calls */

typedef struct ss_stream_use {
    ss_device device;
    int64_t id, count;
    ss_time busy;
    ss_time host_wait, kernel_wait, other_wait, unknown_wait; /* the gaps between its work */
    int64_t longest_queue;                                    /* of launches not yet started; 0 when none is known */
    double queue_area;                                        /* its length, integrated over `queue_time` */
    ss_time queue_time, full_queue_time;
} ss_stream_use;

enum { SS_SLOW_CALL_NS = 50000 };

typedef struct ss_launch_figures {
    ss_spread call, delay; /* the host's call; from its end to the start of its first work */
    int64_t short_work;    /* took less time on the device than an ordinary call took to launch it */
    int64_t slow_calls, long_delays;
    int64_t without_launch; /* work whose call is not in the trace */
} ss_launch_figures;

typedef enum ss_path_part {
    SS_PATH_HOST,
    SS_PATH_DATA,
    SS_PATH_LAUNCH, /* from a call to the start of its work */
    SS_PATH_QUEUED, /* launched, and waiting for its turn */
    SS_PATH_COMPUTE,
    SS_PATH_COMM,
    SS_PATH_COPY,
    SS_PATH_UNKNOWN, /* before work that has no launch call in the trace */
    SS_PATH_PART_COUNT
} ss_path_part;

typedef struct ss_critical_path {
    bool found;
    int64_t step; /* SS_UNKNOWN for a named range, and for a trace without steps */
    ss_time total, parts[SS_PATH_PART_COUNT];
    ss_kernel_table contributors; /* key.name is a kernel's or an operator's; `kind` is an ss_path_part */
} ss_critical_path;

/* Of the collectives that could be matched with other ranks'. */
typedef struct ss_arrivals {
    int64_t matched, last;
    ss_time waited;       /* for later ranks */
    ss_time kept_waiting; /* the other ranks' mean wait, where this one came last */
} ss_arrivals;

typedef struct ss_rank_kernels {
    int rank;
    int64_t work_count; /* with none, no other figure was measured */
    ss_breakdown breakdown;
    ss_time idle[SS_IDLE_CAUSE_COUNT];
    SS_VEC(ss_step_breakdown) steps;
    SS_VEC(ss_stream_use) streams;
    ss_launch_figures launches;
    ss_kernel_table waits;  /* key.name is the blocking call's, and key.op is who made it */
    ss_kernel_table copies; /* key.name is the kind of copy or fill */
    ss_critical_path path;
    ss_arrivals arrivals;
} ss_rank_kernels;

/* Calls of one operator that launched the same work in the same order. */
typedef struct ss_sequence {
    ss_name operator_name;
    ss_name *kernels;
    size_t length;
    int64_t count;
    ss_time device_time, host_time;
} ss_sequence;

typedef enum ss_kernel_grouping {
    SS_KERNELS_BY_NAME, /* kernels only; the other groupings take in copies and fills */
    SS_KERNELS_BY_OPERATOR,
    SS_KERNELS_BY_MODULE,
    SS_KERNELS_BY_LINE,
    SS_KERNELS_BY_ANNOTATION,
    SS_KERNEL_GROUPING_COUNT
} ss_kernel_grouping;

/* The SS_BY_ bit of the part of key.op that the grouping sets, or 0 when it sets key.name. */
static inline unsigned ss_kernel_grouping_op_bits(ss_kernel_grouping grouping)
{
    const unsigned bits[SS_KERNEL_GROUPING_COUNT] = {[SS_KERNELS_BY_OPERATOR] = SS_BY_NAME,
                                                     [SS_KERNELS_BY_MODULE] = SS_BY_MODULE,
                                                     [SS_KERNELS_BY_LINE] = SS_BY_LINE};
    return bits[grouping];
}

/* Each text is looked for anywhere in a name, and may be NULL. */
typedef struct ss_kernels_options {
    ss_step_range steps;
    const char *kernel;      /* limits `tables` to this work */
    const char *sequence_of; /* the ranges whose sequences are counted; otherwise outermost operators */
    const char *path_of;     /* the range whose critical path is found; otherwise the median step */
    int64_t path_instance;   /* which such range, from 0 */
} ss_kernels_options;

typedef struct ss_kernels {
    ss_names names;
    ss_arena arena;
    SS_VEC(ss_rank_kernels) ranks;
    int64_t work_count;
    ss_kernel_table tables[SS_KERNEL_GROUPING_COUNT];
    SS_VEC(ss_sequence) sequences;
    ss_kernel_table counters;     /* by kernel and operators, most FLOPs first; `time` holds only their count */
    ss_kernel_table unclassified; /* by name: what is on the streams of a process that has no kernels */
} ss_kernels;

void ss_kernels_release(ss_kernels *kernels);

const char *ss_idle_cause_name(ss_idle_cause cause);
const char *ss_path_part_name(ss_path_part part);

#endif
