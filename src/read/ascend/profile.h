/* profile.h - what the files of the Ascend reader share: one rank's profile, gathered from its files in any order.
 *
 * Nothing can be placed until all are read: trace_view.json names its processes late, joins kernels to operators by
 * flows, and leaves the device's number and the allocations to the CSV files. So spans wait in a sorter (gather.c), and
 * are then seen once in time order (spans.c). */
#ifndef SS_READ_ASCEND_PROFILE_H
#define SS_READ_ASCEND_PROFILE_H

#include "read/csv/csv.h"
#include "read/database.h"
#include "read/json/lexer.h"
#include "read/lookup.h"
#include "read/reader.h"
#include "read/store/store.h"

/* What a process of trace_view.json shows. */
typedef enum ss_ascend_track {
    SS_TRACK_UNKNOWN,
    SS_TRACK_UNLABELLED, /* no category; operators had none until mid-2023 */
    SS_TRACK_OPERATOR,
    SS_TRACK_PYTHON,
    SS_TRACK_ENQUEUE, /* an operator hands its work to the launch thread */
    SS_TRACK_DEQUEUE, /* where that thread launches it */
    SS_TRACK_COLLECTOR,
    SS_TRACK_RUNTIME,
    SS_TRACK_DEVICE,
    SS_TRACK_COLLECTIVE,
    SS_TRACK_DERIVED /* time that another track has already */
} ss_ascend_track;

typedef struct ss_ascend_span {
    ss_time begin, end;
    int64_t pid, tid;
    int64_t sequence;
    uint64_t correlation;
    ss_name name, task_type;
    ss_stack stack;
    uint32_t detail;
    uint16_t forward_thread;
    uint8_t track;
} ss_ascend_span;

/* One thread of one process of a file. */
typedef struct ss_ascend_lane {
    int64_t pid, tid;
    ss_name name;
    uint32_t thread;                         /* one more than its index as a host thread, once it has one */
    ss_time operator_end;                    /* of its latest outermost operator */
    SS_VEC(struct ss_ascend_module) modules; /* that are open */
} ss_ascend_lane;

typedef struct ss_ascend_dequeue {
    int64_t tid;
    ss_time begin, end;
    uint64_t correlation;
} ss_ascend_dequeue;

typedef struct ss_ascend_place {
    int64_t tid;
    ss_time time;
} ss_ascend_place;

/* Arrows from the host to the start of a task on the device. */
typedef struct ss_ascend_flows {
    SS_VEC(ss_ascend_place) starts;
    ss_map start_of; /* id to index */
    ss_map id_at;    /* a span's place and time to its id */
} ss_ascend_flows;

/* One row of memory_record.csv, or one end of a row of operator_memory.csv. */
typedef struct ss_ascend_change {
    ss_time time;
    int64_t bytes;               /* negative for a release; 0 when only the totals are known */
    int64_t allocated, reserved; /* afterwards */
    size_t row;                  /* of operator_memory.csv, from 1 */
    size_t order;
    ss_name name;
    uint32_t thread; /* index + 1 of the allocating operator's thread; 0 when not found */
    ss_stack stack;
    ss_device device;
} ss_ascend_change;

typedef struct ss_ascend_operator {
    ss_time end;
    ss_name name;
    uint32_t thread;
    ss_stack stack;
} ss_ascend_operator;

typedef struct ss_ascend_profile {
    ss_load *load;
    ss_process *process;
    ss_store *store;

    ss_store *spans;
    size_t span_count, device_span_count;
    uint8_t file;            /* the number of the one that is being read */
    unsigned void_files;     /* a bit for each whose spans do not count */
    unsigned void_on_device; /* the same for only those on the device */
    SS_VEC(ss_ascend_lane) lanes;
    ss_map lane_numbers; /* from 1, by a hash of pid and tid */
    ss_map tracks;       /* by pid */
    ss_map devices;      /* by pid, where the label has a number */
    ss_map threads;      /* for ss_find_thread() */
    ss_memo stacks, inputs;
    ss_buffer inputs_text;
    SS_VEC(ss_ascend_dequeue) dequeues;
    ss_ascend_flows launches, operators;
    int device;    /* its number, as the tables state it */
    ss_time begin; /* of the first span that was seen */

    ss_map grafted; /* stacks, by the modules and the stack that they were made of */
    SS_VEC(ss_frame) graft_frames;

    SS_VEC(ss_ascend_change) changes;
    size_t changes_placed; /* how many of the sorted changes have been matched to an operator */
    SS_VEC(ss_ascend_operator) running;
    size_t block_count;
    int64_t other_pools_peak; /* of the graph engine and the kernels' workspaces */
    ss_time stated_computing; /* by step_trace_time.csv */
} ss_ascend_profile;

typedef enum ss_ascend_table {
    SS_TABLE_KERNELS,
    SS_TABLE_MEMORY_RECORD,
    SS_TABLE_OPERATOR_MEMORY,
    SS_TABLE_OPERATORS,
    SS_TABLE_STEP_TIMES,
    SS_TABLE_COUNT
} ss_ascend_table;

bool ss_ascend_is_trace_view(const char *head);
ss_status ss_ascend_read_trace_view(ss_ascend_profile *profile, ss_input *input, ss_error *err);

/* Added when new, and valid until the next call. NULL when memory runs out. */
ss_ascend_lane *ss_ascend_find_lane(ss_ascend_profile *profile, int64_t pid, int64_t tid);
void ss_ascend_add_span(ss_ascend_profile *profile, const ss_ascend_span *span);
/* Rebuilds the span from a record of profile->spans. False when its file has been left out. */
bool ss_ascend_span_of(const ss_ascend_profile *profile, const ss_record *record, ss_ascend_span *span);
/* Where the arrow to this task starts; NULL when there is none. */
const ss_ascend_place *ss_ascend_flow_start(const ss_ascend_flows *flows, const ss_ascend_span *task);
/* `phase` is 's' for the arrow's start and 'f' for its end, which lie where `at` begins. */
void ss_ascend_add_flow(ss_ascend_profile *profile, ss_ascend_flows *flows, char phase, uint64_t id,
                        const ss_ascend_span *at);
/* Add a pool's totals at one moment, or a block with its allocation and release. An end that is absent has a negative
 * time. */
void ss_ascend_add_total(ss_ascend_profile *profile, const char *component, ss_ascend_change moment);
void ss_ascend_add_block(ss_ascend_profile *profile, const char *name, int64_t bytes, const ss_ascend_change ends[2]);
/* The shapes and types of an operator's inputs as a detail of the store; 0 when there are none. */
uint32_t ss_ascend_inputs(ss_ascend_profile *profile, ss_span dimensions, ss_span types);

bool ss_ascend_is_database(const char *head, size_t length);
/* An ss_database_visit. The database of a run that was exported as db holds the whole profile. */
ss_status ss_ascend_read_database(void *context, sqlite3 *database, ss_error *err);

/* SS_TABLE_COUNT for any other file. */
ss_ascend_table ss_ascend_find_table(const char *head, size_t length);
/* As a reader's `explain`. */
ss_status ss_ascend_explain_table(const char *head, size_t length, ss_error *err);
/* `name` is the file's, for messages. */
ss_status ss_ascend_read_table(ss_ascend_profile *profile, ss_ascend_table table, const char *name, ss_input *input,
                               ss_error *err);

/* These fill the store, in this order. */
ss_status ss_ascend_store_spans(ss_ascend_profile *profile, ss_error *err);
ss_status ss_ascend_store_memory(ss_ascend_profile *profile, ss_error *err);
/* Takes a lane's operators and Python calls in order, and puts the running modules into the operators' stacks. */
void ss_ascend_add_modules(ss_ascend_profile *profile, ss_ascend_lane *lane, ss_ascend_span *span);
/* Sort the changes first. Then pass each operator in time order, so that each block is matched to the one that made
 * it. */
void ss_ascend_sort_changes(ss_ascend_profile *profile);
void ss_ascend_show_operator(ss_ascend_profile *profile, const ss_ascend_span *span, uint32_t thread);

static inline bool ss_ascend_is_on_device(unsigned track)
{
    return track == SS_TRACK_DEVICE || track == SS_TRACK_COLLECTIVE;
}

#endif
